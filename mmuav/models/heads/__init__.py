from mmuav.models.heads.kestrel import KestrelHead
from mmuav.models.heads.yolov11 import YOLOv11Head

__all__ = ["KestrelHead", "YOLOv11Head"]
