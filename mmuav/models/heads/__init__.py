from mmuav.models.heads.kestrel import KestrelHead
from mmuav.models.heads.yolov10 import YOLOv10Head
from mmuav.models.heads.yolov11 import YOLOv11Head

__all__ = ["KestrelHead", "YOLOv10Head", "YOLOv11Head"]
