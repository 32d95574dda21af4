"""Multi-scale convolutional attention (Guo et al., 2022)."""

from torch import Tensor, nn

from mmuav.registry import MODELS


@MODELS.register_module()
class MSCA(nn.Module):
    """A depthwise 5x5, plus strip pairs 7, 11 and 21 long on its result, mixed by a 1x1 into a map with no sigmoid."""

    def __init__(self, in_channels: int) -> None:
        super().__init__()

        def depthwise(height: int, width: int) -> nn.Conv2d:
            return nn.Conv2d(in_channels, in_channels, (height, width), 1, (height // 2, width // 2), 1, in_channels)

        self.local = depthwise(5, 5)
        self.strips = nn.ModuleList(nn.Sequential(depthwise(1, k), depthwise(k, 1)) for k in (7, 11, 21))
        self.mix = nn.Conv2d(in_channels, in_channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        local = self.local(x)
        return x * self.mix(sum((strip(local) for strip in self.strips), local))
