from collections.abc import Sequence

import torch
from mmengine.model import BaseModule
from torch import Tensor, nn

from mmuav.models.layers import Conv
from mmuav.models.layers.c3k2 import build_stage
from mmuav.models.layers.optional import optional_block
from mmuav.models.layers.upsample import upsample_to
from mmuav.models.scales import scale_named
from mmuav.registry import MODELS


class PAN(BaseModule):
    """Top-down, then bottom-up, joining by concatenation. Levels are finest first.

    Its layers are listed from the coarse end, so that one keeps its name with or without P2.
    """

    def __init__(
        self, top_down: list[nn.Module], down: list[nn.Module], bottom_up: list[nn.Module], init_cfg: dict | None
    ) -> None:
        super().__init__(init_cfg)
        self.top_down = nn.ModuleList(top_down)
        self.down = nn.ModuleList(down)
        self.bottom_up = nn.ModuleList(bottom_up)

    def forward(self, levels: Sequence[Tensor]) -> tuple[Tensor, ...]:
        descending = [levels[-1]]
        for block, level in zip(self.top_down, reversed(levels[:-1])):
            descending.append(block(torch.cat([upsample_to(descending[-1], level), level], 1)))
        outputs = [descending.pop()]
        for down, block in zip(reversed(self.down), reversed(self.bottom_up)):
            outputs.append(block(torch.cat([down(outputs[-1]), descending.pop()], 1)))
        return tuple(outputs)


@MODELS.register_module()
class YOLOv11PAN(PAN):
    """Takes three levels, or four with P2.

    `block` configures or replaces the C3k2. At the coarsest level `top_block` does, and `top_halving` replaces the
    strided convolution: with these it is YOLOv10's and YOLOv12's neck too.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        scale: str = "n",
        out_channels: Sequence[int] | None = None,
        block: dict | None = None,
        init_cfg: dict | None = None,
        top_block: dict | None = None,
        top_halving: dict | None = None,
    ) -> None:
        size = scale_named(scale)
        top = len(in_channels) - 1
        widths = list(out_channels or size.neck_channels()[-len(in_channels) :])
        descending = [*widths[:top], in_channels[top]]

        def stage(joined: int, level: int) -> nn.Module:
            own = (top_block or block) if level == top else block
            return build_stage(own, joined, widths[level], depth=size.depth, c3k=size.c3k_everywhere or level == top)

        def halving(level: int) -> nn.Module:
            replaced = top_halving and level == top - 1
            return optional_block(top_halving, widths[level]) if replaced else Conv(widths[level], widths[level], 3, 2)

        super().__init__(
            top_down=[stage(descending[i + 1] + in_channels[i], i) for i in reversed(range(top))],
            down=[halving(i) for i in reversed(range(top))],
            bottom_up=[stage(widths[i] + descending[i + 1], i + 1) for i in reversed(range(top))],
            init_cfg=init_cfg,
        )
