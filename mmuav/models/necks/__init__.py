from mmuav.models.necks.kestrel import KestrelNeck
from mmuav.models.necks.pan import YOLOv11PAN
from mmuav.models.necks.sbifpn import SBiFPN

__all__ = ["KestrelNeck", "SBiFPN", "YOLOv11PAN"]
