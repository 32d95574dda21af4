from mmuav.models.backbones.kestrel import KestrelBackbone
from mmuav.models.backbones.yolov11 import YOLOv11Backbone

__all__ = ["KestrelBackbone", "YOLOv11Backbone"]
