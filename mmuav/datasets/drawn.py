"""The fast recipe's crops, with freshly drawn objects among the real ones."""

from typing import Any

import numpy as np

from mmuav.data.classes import class_key
from mmuav.data.drawn.scenes import CLASSES, add_objects
from mmuav.datasets.base import BatchRequest, Sample
from mmuav.datasets.crops import CropDataset
from mmuav.errors import UserError
from mmuav.registry import DATASETS


@DATASETS.register_module()
class DrawnCropDataset(CropDataset):
    """`drawn` is the mean number of objects tried on each crop. Only classes that the data has are drawn."""

    def __init__(self, drawn: float = 0.5, **options: Any) -> None:
        super().__init__(**options)
        if drawn < 0:
            raise UserError(f"train_dataloader.dataset.drawn must be 0 or more, not {drawn}")
        self.drawn = drawn
        classes = self.metainfo["classes"]
        self.drawn_labels = {key: label for label, key in enumerate(map(class_key, classes)) if key in CLASSES}
        if not self.drawn_labels:
            raise UserError(
                f"Only {', '.join(CLASSES)} can be drawn, and the data's classes are {classes}. "
                f"Rename one, as with --class-map '{classes[0]}=drone'."
            )

    def sample(self, request: BatchRequest, index: int | None, rng: np.random.Generator) -> Sample:
        sample = super().sample(request, index, rng)
        if not (count := rng.poisson(self.drawn)):
            return sample
        _, boxes, kinds = add_objects(sample.image, rng, count, sample.boxes, self.drawn_labels)
        labels = np.array([self.drawn_labels[CLASSES[kind]] for kind in kinds], np.int64)
        return sample._replace(boxes=np.vstack([sample.boxes, boxes]), labels=np.append(sample.labels, labels))
