"""An upstream detector as an export holds it: at one size, and with the merging left to whoever runs it."""

from dataclasses import replace
from typing import Any

from torch import Tensor

from mmuav.compat.upstream_tracing import traceable
from mmuav.models.test_settings import TestSettings, final_test_cfg
from mmuav.models.upstream import Upstream
from mmuav.models.zooms import join_zooms
from mmuav.structures.detections import NO_MERGING, iou_thr_for_views
from mmuav.structures.framing import round_up
from mmuav.structures.spec import ModelSpec


class Unmerged(Upstream):
    """Gives as many boxes for any frame, so a trace of upstream's code holds for all. `spec` is the export's."""

    def __init__(self, detector: Any, spec: ModelSpec) -> None:
        super().__init__(detector, spec)
        iou_thr, cap = NO_MERGING, spec.max_candidates
        for module in detector.modules():
            settings = getattr(module, "test_cfg", None) or {}
            if "score_thr" in (settings := final_test_cfg(settings)) and settings["nms"]:
                iou_thr, cap = settings["nms"]["iou_threshold"], max(cap, TestSettings.nms_pre)
                settings.update(score_thr=-1.0, conf_thr=-1.0, min_bbox_size=-1, nms=None, nms_pre=cap, max_per_img=cap)
        if len(spec.zooms) > 1:
            iou_thr = iou_thr_for_views(iou_thr)
        self.spec = replace(spec, iou_thr=iou_thr, max_candidates=cap, input_side=round_up(spec.size or 640, 32))

    def candidates(self, views: Any, score_thr: Tensor | float) -> tuple[Tensor, ...]:
        return join_zooms([self._detect(view) for view in views], self.spec.zooms, self.spec.largest, score_thr)

    def forward(self, frames: Tensor, score_thr: Tensor) -> tuple[Tensor, ...]:
        with traceable():
            return self.candidates(self.scan(frames), score_thr)
