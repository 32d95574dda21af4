"""Precision and recall at IoU 0.5 as the score threshold moves."""

from collections.abc import Sequence

import numpy as np

from mmuav.evaluation.matching import EXCUSED, match
from mmuav.evaluation.protocols import RECALL_POINTS, envelope
from mmuav.evaluation.tables import Found, Truths

IOU = 0.5


def f1(precision: np.ndarray, recall: np.ndarray) -> np.ndarray:
    return 2 * precision * recall / np.maximum(precision + recall, 1e-12)


class Sweep:
    """`found` is the detections that count, best first, and `matches` their truths' rows, or FALSE."""

    def __init__(self, found: Found, truths: Truths, classes: int) -> None:
        matches, order = match(found, truths, [IOU])[0], (-found.scores).argsort(kind="stable")
        order = order[matches[order] != EXCUSED]
        self.found, self.matches, self.truths = found[order], matches[order], truths
        self.hits = self.matches >= 0
        self.counts = np.bincount(truths.labels[~truths.crowd], minlength=classes)
        self.present = self.counts > 0
        self._rows = [np.flatnonzero(self.found.labels == label) for label in range(classes)]
        # The score at which each truth is found.
        self.found_at = np.full(len(truths), -np.inf)
        self.found_at[self.matches[self.hits]] = self.found.scores[self.hits]

    def at(self, thresholds: Sequence[float] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Precision and recall [classes, thresholds] of the detections that score at least each threshold."""
        kept = [np.searchsorted(-self.found.scores[rows], -np.asarray(thresholds), "right") for rows in self._rows]
        hits = np.array([np.r_[0, self.hits[rows].cumsum()][count] for rows, count in zip(self._rows, kept)])
        return hits / np.maximum(kept, 1), hits / np.maximum(self.counts, 1)[:, None]

    def best_threshold(self) -> float:
        """The one with the highest mean F1 over the classes: midway in the gap between scores where that holds."""
        scores = self.found.scores
        thresholds = np.unique(scores[self.hits])[::-1]
        if not len(thresholds):
            return 0.0
        last_kept = thresholds[f1(*self.at(thresholds))[self.present].mean(0).argmax()]
        return float(last_kept + scores[scores < last_kept].max(initial=0)) / 2

    def precision_by_recall(self, label: int | np.integer, image_weights: np.ndarray) -> np.ndarray | None:
        """COCO's 101 points, with each image counted `image_weights` times. None if that leaves the class no truth."""
        truths, rows = self.truths, self._rows[label]
        total = image_weights[truths.images[(truths.labels == label) & ~truths.crowd]].sum()
        if not total:
            return None
        weights, hits = image_weights[self.found.images[rows]], self.hits[rows]
        gained = weights[hits].cumsum()
        precision = envelope(gained / np.maximum(weights.cumsum()[hits], 1))
        return np.r_[precision, 0][np.searchsorted(gained / total, RECALL_POINTS)]

    def false_alarms_at(self, recall: float) -> tuple[float, int] | None:
        """The threshold that reaches `recall` of all objects, and the false alarms above it. None if none does."""
        scores, needed = self.found.scores, max(int(np.ceil(recall * self.counts.sum() - 1e-9)), 1)
        if needed > self.hits.sum():
            return None
        threshold = float(scores[self.hits][needed - 1])
        return threshold, int((~self.hits & (scores >= threshold)).sum())
