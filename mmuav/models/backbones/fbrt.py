from collections.abc import Sequence

from torch import nn

from mmuav.models.backbones.staged import StagedBackbone
from mmuav.models.layers import FCM, MKP, SPPF, Conv, GroupedDown
from mmuav.registry import MODELS


@MODELS.register_module()
class FBRTBackbone(StagedBackbone):
    """FBRT-YOLO-N's, which ends at stride 16."""

    def __init__(self, out_indices: Sequence[int] = (0, 1, 2), init_cfg: dict | None = None) -> None:
        stages = [
            nn.Sequential(Conv(16, 32, 3, 2), FCM(32, deep=24)),
            nn.Sequential(GroupedDown(32, 64), FCM(64, deep=48)),
            nn.Sequential(GroupedDown(64, 128), FCM(128, 32), MKP(128), FCM(128, 32), Conv(128, 128), SPPF(128)),
        ]
        super().__init__(Conv(3, 16, 3, 2), stages, out_indices, init_cfg)
