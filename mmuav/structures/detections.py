"""What a detector returns, and how its overlapping candidates are merged."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from mmuav.structures.boxes import area, to_xywh

NO_MERGING = 1.0  # the IoU threshold of a model that gives one box an object
_BETWEEN_VIEWS = 0.7


@dataclass(frozen=True)
class Detections:
    """`boxes` [N, 4] as x1, y1, x2, y2; `scores` [N]; `labels` [N], indices into the model's classes.

    `truncated` says that a cap was reached, so that objects may be missing.
    """

    boxes: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    truncated: bool = False

    @classmethod
    def empty(cls) -> Detections:
        return cls(np.zeros((0, 4), np.float32), np.zeros(0, np.float32), np.zeros(0, np.int64))

    @classmethod
    def join(cls, parts: list[Detections]) -> Detections:
        parts = parts or [cls.empty()]
        boxes, scores, labels = (np.concatenate(x) for x in zip(*((p.boxes, p.scores, p.labels) for p in parts)))
        return cls(boxes, scores, labels, any(part.truncated for part in parts))

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: np.ndarray | slice) -> Detections:
        return Detections(self.boxes[rows], self.scores[rows], self.labels[rows], self.truncated)


def iou_thr_for_views(iou_thr: float) -> float:
    """Tiles and zooms see some objects twice, so their boxes are merged even if the model's own need not be."""
    return _BETWEEN_VIEWS if iou_thr >= NO_MERGING else iou_thr


def merge(found: Detections, iou_thr: float, limit: int | None = None, across_classes: bool = False) -> Detections:
    """Non-maximum suppression, best first. Boxes with no area go."""
    found = found[(area(found.boxes) > 0) & (found.scores > 0)]
    if iou_thr >= NO_MERGING:
        found = found[np.argsort(-found.scores, kind="stable")]
    elif len(found) > 1:
        groups = np.zeros(len(found), np.int32) if across_classes else found.labels.astype(np.int32)
        boxes = to_xywh(found.boxes.astype(np.float64))
        found = found[np.asarray(cv2.dnn.NMSBoxesBatched(boxes, found.scores, groups, 0.0, iou_thr), np.int64)]
    return replace(found[:limit], truncated=True) if limit and len(found) > limit else found
