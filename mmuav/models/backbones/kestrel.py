from collections.abc import Sequence

from torch import Tensor, nn

from mmuav.models.backbones.staged import StagedBackbone
from mmuav.models.layers import Conv
from mmuav.registry import MODELS


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = Conv(channels, channels, 3, act=nn.ReLU)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.conv(x)


@MODELS.register_module()
class KestrelBackbone(StagedBackbone):
    """Dense 3x3 convolutions and ReLU only: what CPUs and INT8 engines run nearest their peak.

    `widths` are at strides 2, 4, 8 and 16; `depths` count the residual convolutions from stride 4 on.
    """

    def __init__(
        self,
        widths: Sequence[int] = (16, 32, 64, 96),
        depths: Sequence[int] = (1, 2, 2),
        out_indices: Sequence[int] = (0, 1, 2),
        init_cfg: dict | None = None,
    ) -> None:
        stages = [
            nn.Sequential(Conv(before, width, 3, 2, act=nn.ReLU), *(Residual(width) for _ in range(depth)))
            for before, width, depth in zip(widths[:-1], widths[1:], depths, strict=True)
        ]
        super().__init__(Conv(3, widths[0], 3, 2, act=nn.ReLU), stages, out_indices, init_cfg)
