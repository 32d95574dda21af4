from mmuav.models.backbones.kestrel import KestrelBackbone
from mmuav.models.backbones.timm import TimmBackbone
from mmuav.models.backbones.yolov10 import YOLOv10Backbone
from mmuav.models.backbones.yolov11 import YOLOv11Backbone
from mmuav.models.backbones.yolov12 import YOLOv12Backbone

__all__ = ["KestrelBackbone", "TimmBackbone", "YOLOv10Backbone", "YOLOv11Backbone", "YOLOv12Backbone"]
