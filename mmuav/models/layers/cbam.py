"""The convolutional block attention module (Woo et al., 2018) and its residual form."""

import torch
from torch import Tensor, nn

from mmuav.registry import MODELS


@MODELS.register_module()
class CBAM(nn.Module):
    """Channel attention, then spatial attention on its result."""

    def __init__(self, in_channels: int, reduction: int = 16) -> None:
        super().__init__()
        hidden = max(in_channels // reduction, 1)
        self.mlp = nn.Sequential(
            nn.Linear(in_channels, hidden, bias=False), nn.ReLU(), nn.Linear(hidden, in_channels, bias=False)
        )
        self.spatial = nn.Conv2d(2, 1, 7, padding=3, bias=False)

    def channel_map(self, x: Tensor) -> Tensor:
        return (self.mlp(x.mean((2, 3))) + self.mlp(x.amax((2, 3)))).sigmoid()[:, :, None, None]

    def spatial_map(self, x: Tensor) -> Tensor:
        return self.spatial(torch.cat([x.mean(1, keepdim=True), x.amax(1, keepdim=True)], 1)).sigmoid()

    def forward(self, x: Tensor) -> Tensor:
        x = x * self.channel_map(x)
        return x * self.spatial_map(x)


@MODELS.register_module()
class ResCBAM(CBAM):
    """F + F x Mc x Ms, with both maps taken from F itself (the ResCBAM paper's Eq. 7)."""

    def forward(self, x: Tensor) -> Tensor:
        return x + x * self.channel_map(x) * self.spatial_map(x)


@MODELS.register_module()
class LinearCBAM(CBAM):
    """CBAM with one full-width layer on the average alone for its channel map. This one has the RSB paper's size."""

    def __init__(self, in_channels: int) -> None:
        super().__init__(in_channels)
        self.mlp = nn.Sequential(nn.Linear(in_channels, in_channels))

    def channel_map(self, x: Tensor) -> Tensor:
        return self.mlp(x.mean((2, 3))).sigmoid()[:, :, None, None]
