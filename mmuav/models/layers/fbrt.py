"""FBRT-YOLO's blocks (Xiao et al., 2025)."""

from torch import Tensor, nn

from mmuav.models.layers.conv import Conv, batch_norm, depthwise
from mmuav.registry import MODELS


@MODELS.register_module()
class GroupedDown(nn.Sequential):
    """A strided 3x3 on pairs of channels changes the size, and a 1x1 the channels."""

    def __init__(self, in_channels: int, out_channels: int | None = None) -> None:
        super().__init__(
            Conv(in_channels, in_channels, 3, 2, groups=in_channels // 2, act=None),
            Conv(in_channels, out_channels or in_channels),
        )


@MODELS.register_module()
class FCM(nn.Module):
    """Feature complementary mapping: `deep` channels take 3x3s, the rest a 1x1, and each branch gates the other."""

    def __init__(self, in_channels: int, deep: int) -> None:
        super().__init__()
        self.split = [deep, in_channels - deep]
        self.semantic = nn.Sequential(Conv(deep, deep, 3), Conv(deep, deep, 3), Conv(deep, in_channels))
        self.spatial = Conv(in_channels - deep, in_channels)
        self.place_gate = nn.Sequential(nn.Conv2d(in_channels, 1, 1), batch_norm(1), nn.Sigmoid())
        self.channel_gate = nn.Sequential(depthwise(in_channels, 3), nn.AdaptiveAvgPool2d(1), nn.Sigmoid())

    def forward(self, x: Tensor) -> Tensor:
        deep, shallow = x.split(self.split, 1)
        semantic, spatial = self.semantic(deep), self.spatial(shallow)
        return semantic * self.place_gate(spatial) + spatial * self.channel_gate(semantic)


@MODELS.register_module()
class MKP(nn.Module):
    """Multi-kernel perception: ever wider depthwise kernels in a row."""

    def __init__(self, in_channels: int) -> None:
        super().__init__()
        self.chain = nn.Sequential(
            depthwise(in_channels, 3),
            Conv(in_channels, in_channels),
            depthwise(in_channels, 5),
            Conv(in_channels, in_channels),
            depthwise(in_channels, 7),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.chain(x)
