"""The one forward pass that PyTorch inference and every export run."""

from typing import Any

import torch
from torch import Tensor, nn

from mmuav.errors import UserError
from mmuav.geometry.framing import PAD_VALUE
from mmuav.inference.card import ModelCard
from mmuav.models.backbones.staged import StagedBackbone
from mmuav.models.detector import UAVDetector, fold
from mmuav.models.preprocessor import FramePreprocessor, normalise


def card_of(model: Any, meta: dict) -> ModelCard:
    if not (isinstance(model, UAVDetector) and isinstance(model.data_preprocessor, FramePreprocessor)):
        raise UserError(f"{meta['model']['type']} is an upstream model. Run it with tools/test.py or DetInferencer.")
    settings, framing = model.bbox_head.settings, meta["framing"] or {}
    return ModelCard(
        classes=list(meta["dataset_meta"]["classes"]),
        size=framing.get("size"),
        max_zoom=framing.get("max_zoom"),
        iou_thr=settings.iou_thr,
        max_detections=settings.max_per_img,
        max_candidates=settings.nms_pre,
    )


class Deployed(nn.Module):
    """BGR bytes [1, H, W, 3] and a threshold in; boxes, scores and labels before merging out. Takes `detector` over."""

    def __init__(self, detector: UAVDetector) -> None:
        super().__init__()
        self.detector: Any = fold(detector).requires_grad_(False)
        self.takes_bytes = isinstance(detector.backbone, StagedBackbone)
        if self.takes_bytes:  # the first convolution does the scaling and the change of channel order
            weight = detector.backbone.stem.conv.weight
            weight.copy_(weight.flip(1) / 255)
            detector.pad_value = PAD_VALUE

    def scan(self, frames: Tensor) -> Any:
        images, dtype = frames.permute(0, 3, 1, 2), next(self.parameters()).dtype
        return self.detector.scan((images if self.takes_bytes else normalise(images)).to(dtype))

    def forward(self, frames: Tensor, score_thr: Tensor) -> tuple[torch.Tensor, ...]:
        return self.detector.candidates(self.scan(frames), score_thr)
