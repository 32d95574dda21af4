from mmuav.models.heads.kestrel import KestrelHead
from mmuav.models.heads.nanodet import NanoDetHead
from mmuav.models.heads.yolov8 import YOLOv8Head
from mmuav.models.heads.yolov10 import YOLOv10Head
from mmuav.models.heads.yolov11 import YOLOv11Head

__all__ = ["KestrelHead", "NanoDetHead", "YOLOv8Head", "YOLOv10Head", "YOLOv11Head"]
