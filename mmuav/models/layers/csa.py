from torch import Tensor, nn

from mmuav.registry import MODELS


@MODELS.register_module()
class CSA(nn.Module):
    """The RSB paper's channel-spatial attention: F + F x Ac x As."""

    def __init__(self, in_channels: int, reduction: int = 16) -> None:
        super().__init__()
        hidden = max(in_channels // reduction, 1)
        self.channel = nn.Sequential(nn.Linear(in_channels, hidden), nn.GELU(), nn.Linear(hidden, in_channels))
        self.spatial = nn.Conv2d(in_channels, 1, 7, padding=3)

    def forward(self, x: Tensor) -> Tensor:
        channel_map = self.channel(x.mean((2, 3))).sigmoid()[:, :, None, None]
        return x + x * channel_map * self.spatial(x).sigmoid()
