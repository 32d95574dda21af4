"""Spatial and channel synergistic attention (Si et al., 2024)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmuav.registry import MODELS

_KERNELS = (3, 5, 7, 9)


@MODELS.register_module()
class SCSA(nn.Module):
    """Gates rows and columns, a quarter of the channels at each kernel size; then gates channels by self-attention.

    The attention's tokens are channels, and their features are the means of `window` x `window` cells.
    """

    def __init__(self, in_channels: int, window: int = 7) -> None:
        super().__init__()
        quarter = in_channels // len(_KERNELS)
        self.strips = nn.ModuleList(nn.Conv1d(quarter, quarter, k, padding=k // 2, groups=quarter) for k in _KERNELS)
        self.row_norm, self.column_norm = (nn.GroupNorm(len(_KERNELS), in_channels) for _ in range(2))
        # Windows may be cut short, since the coarse levels of a crop are smaller than one.
        self.pool = nn.AvgPool2d(window, ceil_mode=True, count_include_pad=False)
        self.norm = nn.GroupNorm(1, in_channels)
        self.query, self.key, self.value = (
            nn.Conv1d(in_channels, in_channels, 1, groups=in_channels, bias=False) for _ in range(3)
        )

    def strip_map(self, means: Tensor, norm: nn.Module) -> Tensor:
        parts = means.split(self.strips[0].in_channels, 1)
        return norm(torch.cat([conv(part) for conv, part in zip(self.strips, parts, strict=True)], 1)).sigmoid()

    def channel_map(self, x: Tensor) -> Tensor:
        tokens = self.norm(self.pool(x).flatten(2))
        scale = self.query.in_channels**-0.5
        attended = F.scaled_dot_product_attention(self.query(tokens), self.key(tokens), self.value(tokens), scale=scale)
        return attended.mean(2).sigmoid()[:, :, None, None]

    def forward(self, x: Tensor) -> Tensor:
        rows, columns = self.strip_map(x.mean(3), self.row_norm), self.strip_map(x.mean(2), self.column_norm)
        x = x * rows[:, :, :, None] * columns[:, :, None, :]
        return x * self.channel_map(x)
