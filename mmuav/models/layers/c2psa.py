"""YOLOv11's self-attention over the coarsest level."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmuav.models.layers.conv import Conv
from mmuav.registry import MODELS


class SelfAttention(nn.Module):
    """Attention within each of `areas` bands, plus a depthwise convolution on the values that stands for position.

    The defaults are YOLOv11's. The number of cells must be a multiple of `areas`.
    """

    def __init__(
        self, channels: int, head_width: int = 64, key_share: float = 0.5, position_kernel: int = 3, areas: int = 1
    ) -> None:
        super().__init__()
        self.heads, self.areas = max(channels // head_width, 1), areas
        self.value_width = channels // self.heads
        self.key_width = int(self.value_width * key_share)
        self.qkv = Conv(channels, channels + 2 * self.key_width * self.heads, act=None)
        self.position = Conv(channels, channels, position_kernel, groups=channels, act=None)
        self.project = Conv(channels, channels, act=None)

    def forward(self, x: Tensor) -> Tensor:
        widths = [self.key_width, self.key_width, self.value_width]
        tokens = self.qkv(x).flatten(2).transpose(1, 2)
        tokens = tokens.reshape(x.shape[0] * self.areas, -1, self.heads, sum(widths)).transpose(1, 2)
        query, key, value = tokens.split(widths, 3)

        def as_map(heads: Tensor) -> Tensor:
            return heads.transpose(1, 2).reshape(x.shape[0], x.shape[2], x.shape[3], -1).permute(0, 3, 1, 2)

        return self.project(as_map(F.scaled_dot_product_attention(query, key, value)) + self.position(as_map(value)))


class PSABlock(nn.Module):
    def __init__(self, channels: int, **options: Any) -> None:
        super().__init__()
        self.attention = SelfAttention(channels, **options)
        self.mlp = nn.Sequential(Conv(channels, 2 * channels), Conv(2 * channels, channels, act=None))

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention(x)
        return x + self.mlp(x)


@MODELS.register_module()
class C2PSA(nn.Module):
    """Half of the channels pass through `depth` attention blocks."""

    def __init__(self, in_channels: int, depth: int = 1) -> None:
        super().__init__()
        half = in_channels // 2
        self.cv1 = Conv(in_channels, 2 * half)
        self.units = nn.Sequential(*(PSABlock(half) for _ in range(depth)))
        self.cv2 = Conv(2 * half, in_channels)

    def forward(self, x: Tensor) -> Tensor:
        kept, attended = self.cv1(x).chunk(2, 1)
        return self.cv2(torch.cat([kept, self.units(attended)], 1))
