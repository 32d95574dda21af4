"""YOLOv12's area-attention stage (Tian et al., 2025)."""

import torch
from torch import Tensor, nn

from mmuav.models.layers.c2psa import PSABlock
from mmuav.models.layers.c3k2 import C3k
from mmuav.models.layers.conv import Conv
from mmuav.models.layers.optional import optional_block
from mmuav.registry import MODELS


def _attention_pair(channels: int, areas: int) -> nn.Module:
    options = dict(head_width=32, key_share=1.0, position_kernel=7, areas=areas)
    pair = nn.Sequential(PSABlock(channels, **options), PSABlock(channels, **options))
    for weight in pair.parameters():
        if weight.ndim > 1:
            nn.init.trunc_normal_(weight, std=0.02)
    return pair


@MODELS.register_module()
class A2C2f(nn.Module):
    """Halve the width, chain `depth` units, and mix that start with every unit's output.

    A unit is two blocks that attend within each of `areas` horizontal bands, or with `c3k`, a C3k. `attention`
    follows `cv1` and `cv2`, as in C3k2.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int | None = None,
        depth: int = 1,
        areas: int = 1,
        c3k: bool = False,
        attention: dict | None = None,
    ) -> None:
        super().__init__()
        out_channels = out_channels or in_channels
        half = out_channels // 2
        self.cv1 = Conv(in_channels, half)
        self.attention1 = optional_block(attention, half)
        self.units = nn.ModuleList(C3k(half) if c3k else _attention_pair(half, areas) for _ in range(depth))
        self.cv2 = Conv((1 + depth) * half, out_channels)
        self.attention2 = optional_block(attention, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        parts = [self.attention1(self.cv1(x))]
        for unit in self.units:
            parts.append(unit(parts[-1]))
        return self.attention2(self.cv2(torch.cat(parts, 1)))
