from collections.abc import Sequence

from mmengine.model import BaseModule
from torch import Tensor, nn

from mmuav.models.layers import Conv, WeightedSum
from mmuav.models.layers.c3k2 import build_stage
from mmuav.models.layers.upsample import upsample_to
from mmuav.registry import MODELS


class Node(nn.Module):
    def __init__(self, inputs: int, block: nn.Module) -> None:
        super().__init__()
        self.fuse = WeightedSum(inputs)
        self.block = block

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.block(self.fuse(*inputs))


@MODELS.register_module()
class SBiFPN(BaseModule):
    """The RSB paper's neck: levels projected to one `width` and joined by weighted sums, down and then up.

    Takes two or more levels, finest first. `out_channels` is one count a level, or one for all.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        out_channels: Sequence[int] | int = (32, 64, 128, 256),
        width: int = 64,
        depth: int = 2,
        block: dict | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        count, top = len(in_channels), len(in_channels) - 1
        widths = [out_channels] * count if isinstance(out_channels, int) else list(out_channels[-count:])
        block = {"type": "mmuav.C3k2RVB", **(block or {})}

        def node(inputs: int, channels: int, c3k: bool = False) -> Node:
            return Node(inputs, build_stage(block, width, channels, depth=depth, c3k=c3k))

        self.lateral = nn.ModuleList(Conv(channels, width) for channels in in_channels)
        self.descend = nn.ModuleList(node(2, width if i else widths[0]) for i in range(top))
        self.reduce = nn.ModuleList(Conv(channels, width, 3, 2) for channels in widths[:top])
        self.ascend = nn.ModuleList(node(2 if i == top else 3, widths[i], i == top) for i in range(1, count))

    def forward(self, levels: Sequence[Tensor]) -> tuple[Tensor, ...]:
        lateral = [project(level) for project, level in zip(self.lateral, levels, strict=True)]
        top = len(lateral) - 1
        descended = list(lateral)
        for i in reversed(range(top)):
            descended[i] = self.descend[i](upsample_to(descended[i + 1], lateral[i]), lateral[i])
        outputs = [descended[0]]
        for i in range(1, top + 1):
            skips = [lateral[i]] if i == top else [lateral[i], descended[i]]
            outputs.append(self.ascend[i - 1](self.reduce[i - 1](outputs[-1]), *skips))
        return tuple(outputs)
