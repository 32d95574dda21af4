from collections.abc import Sequence

import torch.nn.functional as F
from mmengine.model import BaseModule
from torch import Tensor, nn

from mmuav.models.layers.conv import Conv, LeakyReLU
from mmuav.registry import MODELS


def _resized(x: Tensor, other: Tensor) -> Tensor:
    return F.interpolate(x, size=other.shape[2:], mode="bilinear")


def _separable(channels: int) -> nn.Module:
    depthwise = Conv(channels, channels, 3, groups=channels, act=LeakyReLU)
    return nn.Sequential(depthwise, Conv(channels, channels, act=LeakyReLU))


@MODELS.register_module()
class NanoDetPAN(BaseModule):
    """Levels are only resized and added. Each then passes the `depth` convolutions that classes and boxes share."""

    def __init__(
        self, in_channels: Sequence[int], out_channels: int = 96, depth: int = 2, init_cfg: dict | None = None
    ) -> None:
        super().__init__(init_cfg)
        self.project = nn.ModuleList(nn.Conv2d(channels, out_channels, 1) for channels in in_channels)
        self.towers = nn.ModuleList(
            nn.Sequential(*(_separable(out_channels) for _ in range(depth))) for _ in in_channels
        )

    def forward(self, levels: Sequence[Tensor]) -> tuple[Tensor, ...]:
        maps = [project(level) for project, level in zip(self.project, levels)]
        for i in reversed(range(len(maps) - 1)):
            maps[i] = maps[i] + _resized(maps[i + 1], maps[i])
        for i in range(1, len(maps)):
            maps[i] = maps[i] + _resized(maps[i - 1], maps[i])
        return tuple(tower(level) for tower, level in zip(self.towers, maps))
