"""The scores as an MMEngine metric."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from mmengine.evaluator import BaseMetric

from mmuav.data.records import Record
from mmuav.evaluation.scoring import Scores, Settings
from mmuav.evaluation.tables import Found
from mmuav.registry import METRICS
from mmuav.structures.detections import Detections


def _arrays(instances: dict | None, *names: str) -> list[np.ndarray]:
    empty = dict(bboxes=np.zeros((0, 4)), labels=np.zeros(0, np.int64))
    return [getattr(instances[n], "tensor", instances[n]).cpu().numpy() if instances else empty[n] for n in names]


@METRICS.register_module()
class DetectionMetric(BaseMetric):
    """Takes truths from the data samples, in source pixels, so it serves any MMDetection dataset.

    `model_classes` name the predicted labels where they are not the dataset's. `scores` is the latest result.
    """

    default_prefix = ""

    def __init__(self, model_classes: Sequence[str] | None = None, prefix: str | None = None, **settings: Any) -> None:
        # "gpu" gathers over the process group, gloo included; "cpu" would need a folder that all nodes share.
        super().__init__(collect_device="gpu", prefix=prefix or "-")
        self.prefix, self.model_classes, self.settings = prefix, model_classes, Settings(**settings)
        self.scores: Scores | None = None

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            parts = [_arrays(sample.get(key), "bboxes", "labels") for key in ("gt_instances", "ignored_instances")]
            boxes, labels = (np.concatenate(columns) for columns in zip(*parts))
            height, width = sample["ori_shape"]
            crowd = np.arange(len(labels)) >= len(parts[0][1])
            record = Record(sample.get("img_path", ""), width, height, boxes.astype(np.float64), labels, crowd)
            boxes, scores, labels = _arrays(sample["pred_instances"], "bboxes", "scores", "labels")
            self.results.append((record, Detections(boxes, scores, labels)))

    def compute_metrics(self, results: list) -> dict[str, float]:
        (records, detections), classes = zip(*results), self.dataset_meta["classes"]
        if all(record.crowd.all() for record in records):
            return dict(mAP=0.0, mAP_50=0.0)
        self.scores = Scores(records, classes, Found.of(detections), self.model_classes or classes, self.settings)
        headline = dict(self.scores.headline(), best_score_thr=self.scores.best_threshold)
        return {name: value for name, value in headline.items() if value is not None}
