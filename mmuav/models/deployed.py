"""The one forward pass that PyTorch inference and every export run."""

from dataclasses import replace
from typing import Any

from torch import Tensor, nn

from mmuav.errors import UserError
from mmuav.models.backbones.staged import StagedBackbone
from mmuav.models.detector import UAVDetector, fold
from mmuav.models.preprocessor import FramePreprocessor, normalise
from mmuav.models.samples import TestSettings, final_test_cfg
from mmuav.structures.detections import NO_MERGING
from mmuav.structures.framing import PAD_VALUE
from mmuav.structures.spec import ModelSpec


def spec_of(model: Any, meta: dict) -> ModelSpec:
    if not isinstance(model.data_preprocessor, FramePreprocessor):
        raise UserError(
            f"{meta['model']['type']} has its own test pipeline. Run it with tools/test.py or DetInferencer."
        )
    if isinstance(model, UAVDetector):
        settings = model.bbox_head.settings
    else:  # it merges its own boxes, so its cap on detections is its cap on candidates
        settings = TestSettings.from_config(final_test_cfg(meta["model"]["test_cfg"]))
        settings = replace(settings, iou_thr=NO_MERGING, nms_pre=settings.max_per_img)
    framing = meta["framing"] or {}
    return ModelSpec(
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

    def candidates(self, views: Any, score_thr: Tensor | float) -> tuple[Tensor, ...]:
        return self.detector.candidates(views, score_thr)

    def forward(self, frames: Tensor, score_thr: Tensor) -> tuple[Tensor, ...]:
        return self.candidates(self.scan(frames), score_thr)
