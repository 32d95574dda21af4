from mmuav.models.necks.fbrt import FBRTPAN
from mmuav.models.necks.kestrel import KestrelNeck
from mmuav.models.necks.mamba import MambaYOLOPAN
from mmuav.models.necks.nanodet import NanoDetPAN
from mmuav.models.necks.pan import YOLOv11PAN
from mmuav.models.necks.sbifpn import SBiFPN

__all__ = ["FBRTPAN", "KestrelNeck", "MambaYOLOPAN", "NanoDetPAN", "SBiFPN", "YOLOv11PAN"]
