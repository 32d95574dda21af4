"""YOLOv10's compact inverted block (Wang et al., 2024)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmuav.models.layers.conv import Conv
from mmuav.registry import MODELS


class LargeKernel(nn.Module):
    """A depthwise 7x7, trained with a 3x3 beside it that folds into it."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.large = Conv(channels, channels, 7, groups=channels, act=None)
        self.small: Conv | None = Conv(channels, channels, 3, groups=channels, act=None)

    def forward(self, x: Tensor) -> Tensor:
        return F.silu(self.large(x) if self.small is None else self.large(x) + self.small(x))

    @torch.no_grad()
    def fold(self) -> None:
        if self.small is not None:
            self.large.fold()
            self.small.fold()
            self.large.conv.weight[:, :, 2:5, 2:5] += self.small.conv.weight
            self.large.conv.bias += self.small.conv.bias
            self.small = None


@MODELS.register_module()
class CIB(nn.Module):
    """Three depthwise convolutions, with a 1x1 to twice the width and one back between them, plus the input."""

    def __init__(self, in_channels: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            Conv(in_channels, in_channels, 3, groups=in_channels),
            Conv(in_channels, 2 * in_channels),
            LargeKernel(2 * in_channels),
            Conv(2 * in_channels, in_channels),
            Conv(in_channels, in_channels, 3, groups=in_channels),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.layers(x)
