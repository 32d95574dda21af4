"""YOLOv11's cross-stage blocks, and the RSB paper's two variants."""

from typing import Any

import torch
from torch import Tensor, nn

from mmuav.models.layers.conv import Conv
from mmuav.models.layers.optional import optional_block
from mmuav.registry import MODELS


@MODELS.register_module()
class Bottleneck(nn.Module):
    def __init__(self, in_channels: int, expansion: float = 0.5, shortcut: bool = True) -> None:
        super().__init__()
        hidden, self.shortcut = int(in_channels * expansion), shortcut
        self.cv1 = Conv(in_channels, hidden, 3)
        self.cv2 = Conv(hidden, in_channels, 3)

    def forward(self, x: Tensor) -> Tensor:
        change = self.cv2(self.cv1(x))
        return x + change if self.shortcut else change


@MODELS.register_module()
class C3k(nn.Module):
    """Two half-width branches, one through two of `unit` (full-width Bottlenecks by default)."""

    def __init__(self, in_channels: int, unit: dict | None = None) -> None:
        super().__init__()
        half = in_channels // 2
        self.cv1 = Conv(in_channels, half)
        self.cv2 = Conv(in_channels, half)
        self.units = nn.Sequential(*(optional_block(unit, half) if unit else Bottleneck(half, 1.0) for _ in range(2)))
        self.cv3 = Conv(2 * half, in_channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.cv3(torch.cat([self.units(self.cv1(x)), self.cv2(x)], 1))


@MODELS.register_module()
class C3k2(nn.Module):
    """Split in halves, chain `depth` units from the second, and mix the halves with every unit's output.

    `unit` takes the Bottleneck's place, inside a C3k with `c3k`. `attention` follows `cv1` and `cv2`.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int | None = None,
        depth: int = 1,
        expansion: float = 0.5,
        c3k: bool = False,
        unit: dict | None = None,
        attention: dict | None = None,
    ) -> None:
        super().__init__()
        out_channels = out_channels or in_channels
        half = int(out_channels * expansion)
        self.cv1 = Conv(in_channels, 2 * half)
        self.attention1 = optional_block(attention, 2 * half)
        self.units = nn.ModuleList(
            C3k(half, unit) if c3k else optional_block(unit, half) if unit else Bottleneck(half) for _ in range(depth)
        )
        self.cv2 = Conv((2 + depth) * half, out_channels)
        self.attention2 = optional_block(attention, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.attention1(self.cv1(x)).chunk(2, 1))
        for unit in self.units:
            parts.append(unit(parts[-1]))
        return self.attention2(self.cv2(torch.cat(parts, 1)))


@MODELS.register_module()
class C3k2RVB(C3k2):
    """C3k2 with an RVB unit for every Bottleneck."""

    def __init__(self, in_channels: int, out_channels: int | None = None, **options: Any) -> None:
        super().__init__(in_channels, out_channels, unit=dict(type="mmuav.RVB"), **options)


@MODELS.register_module()
class C3k2RC(C3k2):
    """C3k2-RVB with `unit_attention`, CSA by default, inside every RVB unit."""

    def __init__(
        self, in_channels: int, out_channels: int | None = None, unit_attention: dict | None = None, **options: Any
    ) -> None:
        unit = dict(type="mmuav.RVB", attention=unit_attention or dict(type="mmuav.CSA"))
        super().__init__(in_channels, out_channels, unit=unit, **options)


def build_stage(block: dict | None, in_channels: int, out_channels: int, **defaults: Any) -> nn.Module:
    """The C3k2, or the variant that `block` names. Options in `block` win over `defaults`."""
    channels = dict(in_channels=in_channels, out_channels=out_channels)
    return MODELS.build({"type": "mmuav.C3k2", **channels, **defaults, **(block or {})})
