from collections.abc import Sequence

from torch import Tensor

from mmuav.models.layers import C3k2, GroupedDown
from mmuav.models.necks.pan import PAN
from mmuav.registry import MODELS

_C2F_UNIT = dict(type="mmuav.Bottleneck", expansion=1.0, shortcut=False)


@MODELS.register_module()
class FBRTPAN(PAN):
    """Goes down to the finest level and back, but gives only the coarser ones."""

    def __init__(self, in_channels: Sequence[int], init_cfg: dict | None = None) -> None:
        pairs = list(zip(in_channels, in_channels[1:]))[::-1]
        super().__init__(
            top_down=[C3k2(coarse + fine, fine, unit=_C2F_UNIT) for fine, coarse in pairs],
            down=[GroupedDown(fine, coarse) for fine, coarse in pairs],
            bottom_up=[C3k2(2 * coarse, coarse, unit=_C2F_UNIT) for _, coarse in pairs],
            init_cfg=init_cfg,
        )

    def forward(self, levels: Sequence[Tensor]) -> tuple[Tensor, ...]:
        return super().forward(levels)[1:]
