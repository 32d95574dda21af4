from collections.abc import Sequence
from typing import Any

from torch import Tensor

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
        **options: Any,
    ) -> None:
        super().__init__(num_classes, in_channels, strides, assigner={**(assigner or {}), "topk": 1}, **options)
        self.guide: YOLOv11Head | None = YOLOv11Head(num_classes, in_channels, strides, assigner=assigner, **options)

    def loss(self, levels: Sequence[Tensor], samples: Any) -> dict[str, Tensor]:
        assert self.guide is not None, "a folded model cannot be trained"
        guided = {f"{name}_guide": loss for name, loss in self.guide.loss(levels, samples).items()}
        return {**super().loss([level.detach() for level in levels], samples), **guided}

    def fold(self) -> None:
        self.guide = None
