from collections.abc import Sequence
from typing import Any

from torch import Tensor

from mmuav.models.heads.mining import HARD_NEGATIVES
from mmuav.models.heads.point_head import assigner_config
from mmuav.models.heads.yolov11 import YOLOv11Head
from mmuav.registry import MODELS


@MODELS.register_module()
class YOLOv10Head(YOLOv11Head):
    """Learns one point an object, so it needs no NMS (Wang et al., 2024).

    That is too little to teach the layers below, so they learn only from `guide`: a twin with the usual assignment,
    which folding drops.
    """

    def __init__(
        self,
        num_classes: int,
        in_channels: Sequence[int],
        strides: Sequence[int],
        assigner: dict | None = None,
        train_cfg: dict | None = None,
        **options: Any,
    ) -> None:
        assigner = assigner_config(assigner, train_cfg)
        single = {**({} if "type" in assigner else assigner), "topk": 1}
        super().__init__(num_classes, in_channels, strides, assigner=single, **options)
        self.guide: YOLOv11Head | None = YOLOv11Head(num_classes, in_channels, strides, assigner=assigner, **options)

    def loss(self, levels: Sequence[Tensor], samples: Any) -> dict[str, Tensor]:
        assert self.guide is not None, "a folded model cannot be trained"
        guided = {f"{name}_guide": x for name, x in self.guide.loss(levels, samples).items() if name != HARD_NEGATIVES}
        return {**super().loss([level.detach() for level in levels], samples), **guided}

    def fold(self) -> None:
        self.guide = None
