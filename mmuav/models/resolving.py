"""The one place where a model's spec is worked out from its config."""

from collections.abc import Mapping, Sequence
from typing import Any

from mmuav.models.detector import UAVDetector
from mmuav.models.preprocessor import NORMALISATION
from mmuav.models.test_settings import TestSettings, final_test_cfg
from mmuav.registry import MODELS, class_of
from mmuav.structures.detections import NO_MERGING
from mmuav.structures.motion import checked_gaps
from mmuav.structures.spec import ModelSpec


def is_upstream(model: dict) -> bool:
    return not issubclass(class_of(MODELS, model), UAVDetector)


def resolve_spec(model: dict, classes: Sequence[str], framing: Mapping[str, Any] | None, **more: Any) -> ModelSpec:
    test_cfg = model.get("test_cfg") or {}
    if is_upstream(model):  # it merges its own boxes, so its cap on detections is its cap on candidates
        cap = final_test_cfg(test_cfg).get("max_per_img") or TestSettings.max_per_img
        zooms = {key: test_cfg[key] for key in ("zooms", "largest") if test_cfg.get(key)}
        settings = TestSettings(iou_thr=NO_MERGING, nms_pre=cap, max_per_img=cap, **zooms)
    else:
        settings = TestSettings.from_config(test_cfg)
    preprocessor = model.get("data_preprocessor") or {}
    return ModelSpec(
        classes=list(classes),
        size=(framing or {}).get("size"),
        max_zoom=(framing or {}).get("max_zoom"),
        iou_thr=settings.iou_thr,
        max_detections=settings.max_per_img,
        max_candidates=settings.nms_pre,
        zooms=list(settings.zooms),
        largest=settings.largest,
        motion_gaps=list(checked_gaps(model.get("motion_gaps"))),
        **{key: preprocessor[key] for key in NORMALISATION if preprocessor.get(key) is not None},
        **more,
    )
