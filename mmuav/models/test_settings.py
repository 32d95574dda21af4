"""A model's `test_cfg`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from mmuav.errors import UserError, refuse_unread
from mmuav.structures.detections import iou_thr_for_views

KEYS = ("score_thr", "nms", "nms_pre", "max_per_img", "zooms", "largest")


@dataclass
class TestSettings:
    """In MMDetection's words. `nms_pre` caps the candidates of all levels together."""

    score_thr: float = 0.001
    iou_thr: float = 0.7
    nms_pre: int = 3000
    max_per_img: int = 300
    zooms: Sequence[int] = (1,)
    largest: float = 0

    def __post_init__(self) -> None:
        if any(zoom % before or zoom <= before for before, zoom in pairwise(self.zooms)):
            raise UserError(f"model.test_cfg.zooms: each must be a multiple of the one before, unlike {self.zooms}")
        if len(self.zooms) > 1:
            self.iou_thr = iou_thr_for_views(self.iou_thr)

    @classmethod
    def from_config(cls, test_cfg: dict | None) -> TestSettings:
        given = {key: value for key, value in (test_cfg or {}).items() if value is not None}
        refuse_unread("model.test_cfg", given, KEYS)
        nms = given.pop("nms", {})
        refuse_unread("model.test_cfg.nms", nms, ("type", "iou_threshold"))
        if nms.get("type", "nms") != "nms":
            raise UserError(f"model.test_cfg.nms.type: only 'nms' runs on every back end, not {nms['type']!r}")
        return cls(**given, iou_thr=nms.get("iou_threshold", cls.iou_thr))


def final_test_cfg(test_cfg: dict) -> dict:
    """The part that governs the detections given out: a two-stage detector's second stage."""
    return test_cfg.get("rcnn", test_cfg)
