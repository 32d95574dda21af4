from collections.abc import Sequence

from mmengine.model import BaseModule
from torch import Tensor, nn

from mmuav.models.layers import Conv
from mmuav.models.layers.upsample import upsample_to
from mmuav.registry import MODELS


@MODELS.register_module()
class KestrelNeck(BaseModule):
    """Top-down only: each level adds the one above, then passes one 3x3 that both head branches read.

    The last of `out_channels` serves any further levels.
    """

    def __init__(self, in_channels: Sequence[int], out_channels: Sequence[int], init_cfg: dict | None = None) -> None:
        super().__init__(init_cfg)
        out_channels = [out_channels[min(level, len(out_channels) - 1)] for level in range(len(in_channels))]
        self.mix = nn.ModuleList(Conv(a, b, 3, act=nn.ReLU) for a, b in zip(in_channels, out_channels, strict=True))
        self.project = nn.ModuleList(Conv(a, b, act=None) for a, b in zip(out_channels[1:], in_channels))

    def forward(self, levels: Sequence[Tensor]) -> tuple[Tensor, ...]:
        outputs = [self.mix[-1](levels[-1])]
        for i in reversed(range(len(levels) - 1)):
            outputs.insert(0, self.mix[i](levels[i] + upsample_to(self.project[i](outputs[0]), levels[i])))
        return tuple(outputs)
