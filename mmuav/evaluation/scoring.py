"""Every figure of `metrics.json`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mmuav.data.classes import class_key, describe_mismatch, match_classes
from mmuav.data.records import IGNORED, Record
from mmuav.errors import UserError
from mmuav.evaluation import protocols
from mmuav.evaluation.matching import FALSE, match
from mmuav.evaluation.sweep import IOU, Sweep, f1
from mmuav.evaluation.tables import Found, Truths
from mmuav.structures.boxes import area

_RESAMPLES = 200
_MIN_SCENES = 5
_USUAL_CAPS = dict(ultralytics=300, visdrone=protocols.VISDRONE_CAP)


@dataclass(frozen=True)
class Settings:
    """`score_thr` is the threshold that a user would run at; `recall` is where false alarms are counted."""

    protocol: str = "coco"
    score_thr: float = 0.25
    recall: float = 0.8
    max_detections: int | None = None


def room_for(records: Iterable[Record]) -> int:
    """A cap on detections that the data does not outgrow: COCO's 100, or else twice the most crowded image."""
    crowd = max(len(record.labels) for record in records)
    return 100 if crowd <= 100 else 2 * crowd


def _number(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


class Scores:
    """Detections labelled by `model_classes` against records labelled by `data_classes`, matched by name.

    The model's own classes follow the data's in `classes`. Classes that only one side has are not scored.
    """

    def __init__(
        self,
        records: Sequence[Record],
        data_classes: Sequence[str],
        found: Found,
        model_classes: Sequence[str],
        settings: Settings | None = None,
    ) -> None:
        self.records, self.predicted, self.settings = records, found, settings or Settings()
        agnostic = self.settings.protocol == "uavdt"
        labels = match_classes(model_classes, data_classes)
        self.model_only = [name for name, label in zip(model_classes, labels) if label is None]
        self.data_only = [name for label, name in enumerate(data_classes) if label not in labels]
        self.classes, extra = [*data_classes, *self.model_only], iter(range(len(data_classes), 1 << 30))
        self.note = describe_mismatch(model_classes, data_classes) if self.model_only or self.data_only else None
        table = np.array([next(extra) if label is None else label for label in labels])
        self.all_found, self.all_truths = (
            Found(found.images, found.boxes, table[found.labels], found.scores),
            Truths.of(records),
        )
        shared = [label for label in labels if label is not None]
        self.truths = (
            self.all_truths if agnostic else self.all_truths[np.isin(self.all_truths.labels, [*shared, IGNORED])]
        )
        if self.truths.crowd.all():
            raise UserError("There is no score: the split has no box of a class that the model has")
        self.cap = self.settings.max_detections or max(room_for(records), _USUAL_CAPS.get(self.settings.protocol, 0))
        self.found = self.all_found[np.isin(self.all_found.labels, shared)]

    @cached_property
    def sweep(self) -> Sweep:
        return Sweep(self.found.capped(self.cap, True), self.truths, len(self.classes))

    @cached_property
    def precision(self) -> protocols.AveragePrecision:
        return protocols.PROTOCOLS[self.settings.protocol](self.found, self.truths, len(self.classes), self.cap)

    @cached_property
    def best_threshold(self) -> float:
        return self.sweep.best_threshold()

    def _operating(self, threshold: float, rows: Any) -> dict[str, float]:
        precision, recall = (table[rows, 0] for table in self.sweep.at([threshold]))
        means = dict(precision=precision, recall=recall, f1=f1(precision, recall))
        return {name: float(np.mean(values)) for name, values in means.items()}

    def headline(self) -> dict[str, Any]:
        ap = self.precision
        means = dict(mAP=ap.mean(), mAP_50=ap.mean(0.5), mAP_75=ap.mean(0.75))
        return {**means, **self._operating(self.best_threshold, self.sweep.present)}

    def _per_class(self) -> dict[str, dict]:
        ap, table = self.precision, {}
        for label in np.flatnonzero(self.sweep.present):
            own = ap.values[:, label] if self.settings.protocol != "uavdt" else np.array([np.nan])
            table[self.classes[label]] = dict(
                boxes=int(self.sweep.counts[label]),
                mAP=_number(own.mean()),
                mAP_50=_number(own[0]),
                **self._operating(self.best_threshold, label),
                at_score_thr=self._operating(self.settings.score_thr, label),
            )
        return table

    def _by_size(self) -> dict[str, dict]:
        ranges, sides, table = list(protocols.SIZES.values()), np.sqrt(area(self.truths.boxes)), {}
        averages = protocols.coco_by_size(self.found, self.truths, len(self.classes), self.cap, ranges)
        for name, (low, high), ap in zip(protocols.SIZES, ranges, averages):
            found_at = self.sweep.found_at[(sides >= low) & (sides < high) & ~self.truths.crowd]
            recall = float((found_at >= self.settings.score_thr).mean()) if len(found_at) else None
            table[name] = dict(boxes=len(found_at), mAP=ap.mean(), mAP_50=ap.mean(0.5), recall=recall)
        return table

    @cached_property
    def confusion(self) -> np.ndarray:
        """[true class, predicted class] at the given threshold, with background last on both."""
        found, truths = self.all_found[self.all_found.scores >= self.settings.score_thr], self.all_truths
        matches, size = match(found, truths, [IOU], by_class=False)[0], len(self.classes) + 1
        missed = ~truths.crowd
        missed[matches[matches >= 0]] = False
        table = np.zeros((size, size), np.int64)
        np.add.at(table, (truths.labels[matches[matches >= 0]], found.labels[matches >= 0]), 1)
        np.add.at(table[-1], found.labels[matches == FALSE], 1)
        np.add.at(table[:, -1], truths.labels[missed], 1)
        return table

    def _birds_as_drones(self) -> dict | None:
        keys = [class_key(name).removesuffix("s") for name in self.classes]
        birds, drones = ([i for i, key in enumerate(keys) if key in names] for names in (("bird",), ("drone", "uav")))
        total, taken = int(self.confusion[birds].sum()), int(self.confusion[birds][:, drones].sum())
        return dict(birds=total, taken_for_drones=taken, share=taken / total) if total and drones else None

    def _interval(self) -> dict:
        """Frames of one scene are not independent, so scenes are resampled where there are enough."""
        names = [record.scene or record.name for record in self.records]
        by_scene = len(set(names)) >= _MIN_SCENES and any(record.scene for record in self.records)
        units = np.unique(names, return_inverse=True)[1] if by_scene else np.arange(len(names))
        rng, count, means = np.random.default_rng(0), units.max() + 1, []
        for _ in range(_RESAMPLES):
            weights = np.bincount(rng.integers(count, size=count), minlength=count)[units]
            curves = [self.sweep.precision_by_recall(label, weights) for label in np.flatnonzero(self.sweep.present)]
            if drawn := [curve for curve in curves if curve is not None]:
                means.append(np.mean(drawn))
        bounds = np.percentile(means, [2.5, 97.5]).tolist()
        return dict(mAP_50=bounds, protocol="coco", level=0.95, resampled="scenes" if by_scene else "images")

    def metrics(self) -> dict[str, Any]:
        settings, reached = self.settings, self.sweep.false_alarms_at(self.settings.recall)
        caps = dict(visdrone=protocols.VISDRONE_CAP, uavdt=None)
        return dict(
            **self.headline(),
            protocol=settings.protocol,
            iou_thresholds=self.precision.thresholds.round(2).tolist(),
            max_detections=caps.get(settings.protocol, self.cap),
            match_iou=IOU,
            best_score_thr=self.best_threshold,
            at_score_thr=dict(score_thr=settings.score_thr, **self._operating(settings.score_thr, self.sweep.present)),
            images=len(self.records),
            boxes=int(self.sweep.counts.sum()),
            per_class=self._per_class(),
            by_size=self._by_size(),
            false_alarms=dict(
                recall=settings.recall,
                score_thr=reached and reached[0],
                per_image=reached and reached[1] / len(self.records),
            ),
            birds_as_drones=self._birds_as_drones(),
            interval=self._interval(),
            confusion=dict(classes=[*self.classes, "background"], true_by_predicted=self.confusion.tolist()),
            unscored_classes=dict(model_only=self.model_only, data_only=self.data_only),
        )
