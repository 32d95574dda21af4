from torch import nn

from mmuav.models.heads.yolov11 import YOLOv11Head
from mmuav.models.layers import Conv
from mmuav.registry import MODELS


@MODELS.register_module()
class YOLOv8Head(YOLOv11Head):
    """YOLOv11's, with dense convolutions for the classes."""

    @staticmethod
    def class_convs(in_channels: int, out_channels: int) -> nn.Module:
        return Conv(in_channels, out_channels, 3)
