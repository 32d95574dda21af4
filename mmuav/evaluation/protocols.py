"""Average precision as COCO, ultralytics, VisDrone and UAVDT each define it."""

import contextlib
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import hotcoco
import numpy as np

from mmuav.data.records import IGNORED
from mmuav.evaluation.matching import EXCUSED, match
from mmuav.evaluation.tables import Found, Truths, pairs
from mmuav.structures.boxes import area, to_xywh

IOU_RANGE = np.linspace(0.5, 0.95, 10)
RECALL_POINTS = np.linspace(0, 1, 101)
SIZES = {"under_8": (0, 8), "8_to_16": (8, 16), "16_to_32": (16, 32), "32_and_over": (32, 1e5)}
VISDRONE_CAP = 500


@dataclass(frozen=True)
class AveragePrecision:
    """`values` is [IoU thresholds, classes], NaN for a class with no truth. `weights` are the classes' in the mean."""

    values: np.ndarray
    thresholds: np.ndarray
    weights: np.ndarray | None = None

    def mean(self, threshold: float | None = None) -> float | None:
        rows = self.values if threshold is None else self.values[np.isclose(self.thresholds, threshold)]
        present = ~np.isnan(self.values[0])
        if not (len(rows) and present.any()):
            return None
        return float(
            np.average(rows[:, present].mean(0), weights=None if self.weights is None else self.weights[present])
        )


def coco_by_size(
    found: Found, truths: Truths, classes: int, cap: int, sizes: Sequence[tuple[float, float]]
) -> list[AveragePrecision]:
    """COCO's AP for each range of the square root of a box's area."""
    everywhere = truths.labels == IGNORED  # COCO has crowds of one class only
    rows = np.repeat(np.arange(len(truths)), np.where(everywhere, classes, 1))
    truths = truths[rows]
    truths.labels = np.where(everywhere[rows], np.arange(len(rows)) - np.searchsorted(rows, rows), truths.labels)
    images = [dict(id=image) for image in range(1 + max(found.images.max(initial=0), truths.images.max(initial=0)))]
    categories = [dict(id=label, name=str(label)) for label in range(classes)]
    reference = hotcoco.COCO.from_arrays(
        images, categories, truths.images, truths.labels, to_xywh(truths.boxes), iscrowd=truths.crowd
    )
    results = np.column_stack([found.images, to_xywh(found.boxes), found.scores, found.labels])
    with contextlib.redirect_stdout(io.StringIO()):
        scorer = hotcoco.COCOeval(reference, reference.load_res(results), "bbox")
        params = scorer.params
        # COCO's ranges include both ends.
        params.area_rng, params.area_rng_lbl = [[low**2, high**2 - 1e-6] for low, high in sizes], list(map(str, sizes))
        params.max_dets = [cap]
        scorer.params = params
        scorer.evaluate()
        scorer.accumulate()
    precision = np.asarray((scorer.eval or {})["precision"])[..., 0].mean(1)
    return [AveragePrecision(np.where(table < 0, np.nan, table), IOU_RANGE) for table in precision.transpose(2, 0, 1)]


def coco(found: Found, truths: Truths, classes: int, cap: int) -> AveragePrecision:
    return coco_by_size(found, truths, classes, cap, [(0, 1e5)])[0]


def envelope(precision: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate(precision[::-1])[::-1]


def _all_points(recall: np.ndarray, precision: np.ndarray) -> float:
    return float(np.diff(recall, prepend=0) @ envelope(precision))


def _trapezoids(recall: np.ndarray, precision: np.ndarray) -> float:
    """Straight lines between the envelope's corners, where COCO takes steps."""
    curve = np.interp(RECALL_POINTS, np.r_[0, recall, recall[-1], 1], np.r_[1, envelope(precision), 0, 0])
    return float((curve[1:] + curve[:-1]).mean() / 2)


def _by_rule(
    found: Found, truths: Truths, classes: int, thresholds: np.ndarray, rule: Callable, counted: np.ndarray
) -> AveragePrecision:
    values, order = np.full((len(thresholds), classes), np.nan), (-found.scores).argsort(kind="stable")
    matches, labels = match(found, truths, list(thresholds))[:, order], found.labels[order]
    for label, count in enumerate(np.bincount(truths.labels[counted], minlength=classes)):
        for index, row in enumerate(matches[:, labels == label] if count else ()):
            hits = (row[row != EXCUSED] >= 0).cumsum()
            values[index, label] = rule(hits / count, hits / np.arange(1, len(hits) + 1)) if len(hits) else 0.0
    return AveragePrecision(values, thresholds)


def ultralytics(found: Found, truths: Truths, classes: int, cap: int) -> AveragePrecision:
    return _by_rule(found.capped(cap, False), truths, classes, IOU_RANGE, _trapezoids, ~truths.crowd)


def _share_under(boxes: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """The share of each box under the union of `regions`, exactly, on the grid of the regions' edges."""
    xs, ys = np.unique(regions[:, ::2]), np.unique(regions[:, 1::2])
    across, down = (
        ((edges[:-1] >= regions[:, axis, None]) & (edges[1:] <= regions[:, axis + 2, None])).astype(float)
        for axis, edges in enumerate((xs, ys))
    )
    widths, heights = (
        np.diff(np.clip(edges, boxes[:, a, None], boxes[:, a + 2, None])) for a, edges in enumerate((xs, ys))
    )
    return ((heights @ (down.T @ across > 0)) * widths).sum(1) / np.maximum(area(boxes), 1e-12)


def visdrone(found: Found, truths: Truths, classes: int, cap: int) -> AveragePrecision:
    regions, kept = truths[truths.labels == IGNORED], []
    for table in (found, truths):
        clear = table.labels != IGNORED
        for image in np.unique(regions.images):
            rows, own = (slice(*np.searchsorted(x.images, [image, image + 1])) for x in (table, regions))
            clear[rows] &= _share_under(table.boxes[rows], regions.boxes[own]) < 0.5
        kept.append(clear)
    found, truths = found[kept[0]].capped(VISDRONE_CAP, False), truths[kept[1]]
    holders = np.unique(np.column_stack([truths.images, truths.labels]), axis=0)[:, 1]
    scores = _by_rule(found, truths, classes, IOU_RANGE, _all_points, ~truths.crowd)
    return replace(scores, weights=np.bincount(holders, minlength=classes))


def uavdt(found: Found, truths: Truths, classes: int, cap: int) -> AveragePrecision:
    regions, clear = truths[truths.labels == IGNORED], np.ones(len(found), bool)
    for mine, theirs in pairs(found, regions):
        inset = (found.boxes[mine] - regions.boxes[theirs]) * (1, 1, -1, -1)
        clear[mine[(inset > 0).all(1)]] = False
    found, truths = found[clear], truths[truths.labels != IGNORED]
    found.labels, truths.labels = np.zeros_like(found.labels), np.zeros_like(truths.labels)
    return _by_rule(found, truths, 1, np.array([0.7]), _all_points, ~truths.crowd)


PROTOCOLS = dict(coco=coco, ultralytics=ultralytics, visdrone=visdrone, uavdt=uavdt)
