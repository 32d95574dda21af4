from collections.abc import Sequence

from torch import nn

from mmuav.models.backbones.staged import StagedBackbone
from mmuav.models.layers import SPPF, Conv, VSSBlock
from mmuav.models.layers.mamba import BiasedConv
from mmuav.registry import MODELS


@MODELS.register_module()
class MambaYOLOBackbone(StagedBackbone):
    """By default Mamba-YOLO-T's. `widths` are at strides 2 to 32; `depths` count the VSS blocks from stride 4 on."""

    def __init__(
        self,
        widths: Sequence[int] = (16, 32, 64, 128, 256),
        depths: Sequence[int] = (1, 1, 3, 1),
        out_indices: Sequence[int] = (1, 2, 3),
        init_cfg: dict | None = None,
    ) -> None:
        stages: list[nn.Sequential] = []
        for before, width, depth in zip(widths[:-1], widths[1:], depths, strict=True):
            # A 1x1 on the four stacked phases of a map is a 2x2 of stride 2.
            down = BiasedConv(before, width, 2, 2) if stages else Conv(before, width, 3, 2)
            stages.append(nn.Sequential(down, *(VSSBlock(width) for _ in range(depth))))
        stages[-1].append(SPPF(widths[-1]))
        super().__init__(Conv(3, widths[0], 3, 2, act=nn.GELU), stages, out_indices, init_cfg)
