"""The papers' augmentation: four-image mosaic, affine warp, HSV and flip."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from mmuav.data.pixels import decoding_threads
from mmuav.data.records import IGNORED
from mmuav.datasets.base import BatchRequest, Sample, TrainingDataset
from mmuav.datasets.cache import FrameCache
from mmuav.datasets.motion import SAME, is_filmed
from mmuav.datasets.transforms.colour import jitter_hsv
from mmuav.registry import DATASETS
from mmuav.structures.boxes import area
from mmuav.structures.framing import PAD_VALUE, Framing, round_up

_MIN_VISIBLE = 0.1


def warp_boxes(boxes: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The bounds of each box's four corners after the 2x3 `matrix`."""
    corners = boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2) @ matrix[:, :2].T + matrix[:, 2]
    return np.concatenate([corners.min(1), corners.max(1)], 1)


@DATASETS.register_module()
class MosaicDataset(TrainingDataset):
    """Squares of the framing's size. Each image is warped straight to its place: no double-size canvas is built.

    The mosaic stops in the schedule's final stretch. No box is dropped for being small.
    """

    def __init__(
        self,
        framing: dict,
        mosaic: float = 1.0,
        scale: tuple[float, float] = (0.5, 1.5),
        translate: float = 0.1,
        degrees: float = 0.0,
        hsv: Sequence[float] = (0.015, 0.7, 0.4),
        flip: float = 0.5,
        cache_gb: float = 3.0,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.side = round_up(framing["size"], 32)
        self.mosaic = mosaic
        self.scale = scale
        self.translate = translate
        self.degrees = degrees
        self.hsv = hsv
        self.flip = flip
        has_video = any(record.frame is not None for record in self.records)
        self.threads = 1 if has_video else decoding_threads()  # each batch's threads would open their videos anew
        self.cache = FrameCache(self.records, Framing(**framing), cache_gb, self.motion.gaps)

    def prepare(self) -> None:
        self.cache.share_among_ranks()

    def samples(self, request: BatchRequest) -> list[Sample]:
        if request.neighbours is not None:  # with room for workers that run ahead
            self.cache.turnover = 2 * request.batch_size * request.neighbours.shape[1]
        return super().samples(request)

    def _partners(self, request: BatchRequest, rng: np.random.Generator) -> np.ndarray:
        """Three images that are cached at about this step anyway, so that an epoch decodes each image once."""
        if request.neighbours is None:
            return rng.integers(len(self.records), size=3)
        return rng.permutation(request.neighbours[0])[:3]

    def _layout(self, request: BatchRequest, first: int, rng: np.random.Generator) -> list[tuple[int, np.ndarray]]:
        """Each image's index and top-left corner, from the centre of the mosaic."""
        if request.final or rng.random() >= self.mosaic:
            return [(first, -np.array(self.cache.sizes[first]) / 2)]
        meeting = rng.uniform(-self.side / 2, self.side / 2, 2).round()
        indices = [first, *self._partners(request, rng)]
        quadrants = ((1, 1), (0, 1), (1, 0), (0, 0))
        return [(i, meeting - np.multiply(self.cache.sizes[i], quadrant)) for i, quadrant in zip(indices, quadrants)]

    def sample(self, request: BatchRequest, index: int | None, rng: np.random.Generator) -> Sample:
        first = int(rng.integers(len(self))) if index is None else index
        angle, scale = rng.uniform(-self.degrees, self.degrees), rng.uniform(*self.scale)
        turn = cv2.getRotationMatrix2D((0, 0), angle, scale)[:, :2]
        if rng.random() < self.flip:
            turn[0] *= -1
        centre = self.side * (0.5 + rng.uniform(-self.translate, self.translate, 2))
        image = np.full((self.side, self.side, 3), PAD_VALUE, np.uint8)
        planes = np.full((self.side, self.side, len(self.motion.gaps)), SAME, np.uint8)
        boxes, labels, filmed = [np.zeros((0, 4))], [np.zeros(0, np.int64)], [np.zeros(0, bool)]
        for shown, corner in self._layout(request, first, rng):
            matrix = np.column_stack([turn, turn @ corner + centre])
            if (source := self._draw(shown, matrix, image, planes)) is not None:
                boxes.append(warp_boxes(self.cache.boxes(shown), matrix))
                labels.append(self.records[shown].training_labels())
                filmed.append(np.full(len(labels[-1]), is_filmed(source)))
        whole, label, moves = np.concatenate(boxes), np.concatenate(labels), np.concatenate(filmed)
        seen = whole.clip(0, self.side)
        kept = area(seen) > np.where(label == IGNORED, 0, _MIN_VISIBLE * area(whole))
        image = jitter_hsv(image, self.hsv, rng)
        past = self.motion.past_of(image, planes if (planes != SAME).any() else None, seen[kept & ~moves], rng)
        return Sample(image, seen[kept], label[kept], past=past)

    def _draw(self, index: int, matrix: np.ndarray, image: np.ndarray, planes: np.ndarray) -> np.ndarray | None:
        """Warp a cached frame onto the part of `image` and `planes` that it covers. Gives it, if any of it shows."""
        bounds = warp_boxes(np.array([[0, 0, *self.cache.sizes[index]]]), matrix)[0]
        left, top, right, bottom = bounds.round().clip(0, self.side).astype(int)
        if left == right or top == bottom or (source := self.cache.get(index)) is None:
            return None
        # OpenCV counts from pixel centres, and boxes from pixel corners.
        shift = matrix[:, 2] + matrix[:, :2].sum(1) / 2 - 0.5 - (left, top)
        shifted = np.column_stack([matrix[:, :2], shift])
        border = cv2.BORDER_TRANSPARENT if self.degrees else cv2.BORDER_REPLICATE
        for layers, canvas in [(source[:, :, :3], image), *[(source[:, :, 3:], planes)] * is_filmed(source)]:
            target = canvas[top:bottom, left:right]
            cv2.warpAffine(layers, shifted, target.shape[1::-1], target, borderMode=border)
        return source
