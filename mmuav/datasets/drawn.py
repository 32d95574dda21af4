"""The fast recipe's crops, with freshly drawn objects among the real ones."""

import functools
from typing import Any

import cv2
import numpy as np

from mmuav.data.classes import class_key
from mmuav.data.drawn.camera import develop
from mmuav.data.drawn.figures import CLASSES, Figure, random_figure, random_speck
from mmuav.data.drawn.scenes import Filming, add_figures
from mmuav.data.records import IGNORED
from mmuav.datasets.base import BatchRequest, Sample
from mmuav.datasets.crops import CropDataset
from mmuav.datasets.transforms.paste import Cutout
from mmuav.errors import UserError
from mmuav.registry import DATASETS

_USES = 4  # of each figure in a batch, since rendering costs several times as much as placing
_SPECKS_IN_THERMAL, _SPECKS_IN_MOTION = 0.4, 0.15
_BLACK_HOT = 0.3
_GREY_WITHIN = 6  # levels between a pixel's colours


@functools.lru_cache(1024)
def _figure(seed: tuple[int, ...], longest: int, classes: tuple[str, ...], moving: bool) -> Figure:
    return random_figure(np.random.default_rng(seed), longest, classes, moving)


@DATASETS.register_module()
class DrawnCropDataset(CropDataset):
    """`drawn` is the mean number of objects tried on each crop. Only classes that the data has are drawn.

    A share of the crops is then `developed` as by another camera. With `thermal`, grey crops are taken for white-hot
    pictures, as is that share of those that show no object, and some of either become black-hot.
    """

    def __init__(self, drawn: float = 0.5, developed: float = 0.0, thermal: float = 0.0, **options: Any) -> None:
        super().__init__(**options)
        if drawn < 0:
            raise UserError(f"train_dataloader.dataset.drawn must be 0 or more, not {drawn}")
        self.drawn = drawn
        self.developed = developed
        self.thermal = thermal
        classes = self.metainfo["classes"]
        self.drawn_labels = {key: label for label, key in enumerate(map(class_key, classes)) if key in CLASSES}
        if not self.drawn_labels:
            raise UserError(
                f"Only {', '.join(CLASSES)} can be drawn, and the data's classes are {classes}. "
                f"Rename one, as with --class-map '{classes[0]}=drone'."
            )

    def _figures(self, request: BatchRequest, specks: float, rng: np.random.Generator) -> list[Figure]:
        classes, stock = tuple(self.drawn_labels), int(self.drawn * request.batch_size / _USES) + 1
        return [
            random_speck(rng, classes)
            if rng.random() < specks
            else _figure((request.seed, request.step, number, 1), self.plan.largest, classes, bool(self.motion.gaps))
            for number in rng.integers(stock, size=rng.poisson(self.drawn)).tolist()
        ]

    def _is_grey(self, index: int) -> bool:
        colours = self.cache.get(index, np.s_[::64, ::64])
        return colours is not None and np.ptp(colours[:, :, :3], axis=2).max() <= _GREY_WITHIN

    def _lift(self, index: int, pool: range) -> list[Cutout]:
        cutouts = super()._lift(index, pool)
        return [] if self.thermal and self._is_grey(index) else cutouts  # by day, a hot spot would be a lamp

    def _is_thermal(self, sample: Sample, rng: np.random.Generator) -> bool:
        if not self.thermal:
            return False
        return self._is_grey(int(sample.origin[0])) or (
            (sample.labels == IGNORED).all() and rng.random() < self.thermal
        )

    def sample(self, request: BatchRequest, index: int | None, rng: np.random.Generator) -> Sample:
        sample = super().sample(request, index, rng)
        image, past, thermal = sample.image, sample.past, self._is_thermal(sample, rng)
        if thermal:
            image = _grey(image)
        figures = self._figures(request, _SPECKS_IN_THERMAL if thermal else _SPECKS_IN_MOTION * bool(past), rng)
        filming = past and Filming(past.change, self.motion.gaps, self.motion.hovering)
        _, boxes, kinds = add_figures(image, figures, sample.boxes, rng, thermal, filming)
        if rng.random() < self.developed:
            image = _grey(develop(image, rng)) if thermal else develop(image, rng)
        if thermal and rng.random() < _BLACK_HOT:
            image, past = ~image, past and past._replace(change=-past.change)
        labels = np.array([self.drawn_labels[CLASSES[kind]] for kind in kinds], np.int64)
        return Sample(image, np.vstack([sample.boxes, boxes]), np.append(sample.labels, labels), sample.origin, past)


def _grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
