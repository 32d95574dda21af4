"""Greedy matching, best score first, for all that needs to know which detection found which truth."""

from collections.abc import Sequence

import numpy as np

from mmuav.data.records import IGNORED
from mmuav.evaluation.tables import Found, Truths, pairs
from mmuav.structures.boxes import covered, iou

FALSE, EXCUSED = -1, -2


def match(found: Found, truths: Truths, thresholds: Sequence[float], by_class: bool = True) -> np.ndarray:
    """[thresholds, detections]: the row of the truth matched, FALSE, or EXCUSED for lying on a crowd region."""
    matches = np.full((len(thresholds), len(found)), FALSE)
    close = []
    for mine, theirs in pairs(found, truths):
        if by_class:
            alike = (found.labels[mine] == truths.labels[theirs]) | (truths.labels[theirs] == IGNORED)
            mine, theirs = mine[alike], theirs[alike]
        boxes, crowd = (found.boxes[mine], truths.boxes[theirs]), truths.crowd[theirs]
        overlap = np.where(crowd, covered(*boxes), iou(*boxes)) if crowd.any() else iou(*boxes)
        close.append(np.stack([mine, theirs, overlap])[:, overlap >= min(thresholds)])
    table = np.concatenate(close, axis=1)
    table = table[:, np.lexsort((-table[1], -table[2], table[0]))]
    for row, threshold in zip(matches, thresholds):
        mine, theirs = table[:2, table[2] >= threshold].astype(np.int64)
        crowd, taken, last = truths.crowd[theirs], set(), -1
        row[mine[crowd]] = EXCUSED
        for detection, truth in zip(mine[~crowd].tolist(), theirs[~crowd].tolist()):
            if detection != last and truth not in taken:
                row[detection], last = truth, detection
                taken.add(truth)
    return matches
