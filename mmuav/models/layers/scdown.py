from torch import Tensor, nn

from mmuav.models.layers.conv import Conv
from mmuav.registry import MODELS


@MODELS.register_module()
class SCDown(nn.Module):
    """YOLOv10's halving: a 1x1 changes the channels, and a strided depthwise 3x3 the size."""

    def __init__(self, in_channels: int, out_channels: int | None = None) -> None:
        super().__init__()
        width = out_channels or in_channels
        self.cv1 = Conv(in_channels, width)
        self.cv2 = Conv(width, width, 3, 2, groups=width, act=None)

    def forward(self, x: Tensor) -> Tensor:
        return self.cv2(self.cv1(x))
