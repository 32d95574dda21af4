from collections.abc import Sequence

from mmuav.models.layers import Conv, VSSBlock
from mmuav.models.necks.pan import PAN
from mmuav.registry import MODELS


@MODELS.register_module()
class MambaYOLOPAN(PAN):
    def __init__(self, in_channels: Sequence[int], init_cfg: dict | None = None) -> None:
        pairs = list(zip(in_channels, in_channels[1:]))[::-1]
        super().__init__(
            top_down=[VSSBlock(coarse + fine, fine, bias=False) for fine, coarse in pairs],
            down=[Conv(fine, fine, 3, 2) for fine, _ in pairs],
            bottom_up=[VSSBlock(fine + coarse, coarse, bias=False) for fine, coarse in pairs],
            init_cfg=init_cfg,
        )
