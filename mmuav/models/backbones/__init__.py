from mmuav.models.backbones.fbrt import FBRTBackbone
from mmuav.models.backbones.kestrel import KestrelBackbone
from mmuav.models.backbones.mamba import MambaYOLOBackbone
from mmuav.models.backbones.shufflenet import ShuffleNetBackbone
from mmuav.models.backbones.timm import TimmBackbone
from mmuav.models.backbones.yolov10 import YOLOv10Backbone
from mmuav.models.backbones.yolov11 import YOLOv11Backbone
from mmuav.models.backbones.yolov12 import YOLOv12Backbone

__all__ = [
    "FBRTBackbone",
    "KestrelBackbone",
    "MambaYOLOBackbone",
    "ShuffleNetBackbone",
    "TimmBackbone",
    "YOLOv10Backbone",
    "YOLOv11Backbone",
    "YOLOv12Backbone",
]
