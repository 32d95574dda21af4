"""The fast recipe's samples: small crops at the working scale, most of them where there is something to learn."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cv2
import numpy as np

from mmuav.data.crop_plan import plan_crops
from mmuav.data.pixels import decoding_threads
from mmuav.data.records import IGNORED
from mmuav.datasets.base import BatchRequest, Sample, TrainingDataset
from mmuav.datasets.cache import FrameCache
from mmuav.datasets.motion import is_filmed
from mmuav.datasets.transforms.colour import blur, invert_contrast, jitter_light
from mmuav.datasets.transforms.paste import Cutout, cut_out, paste
from mmuav.registry import DATASETS
from mmuav.structures.boxes import area, intersection
from mmuav.structures.framing import PAD_VALUE, resize

_MIN_VISIBLE = 0.7  # of an object's area; with less it is ignored, never background
_MIN_SIDE = 3.5
_CROPS_PER_NEW_FRAME = 24  # how fast the pool slides over data that the cache cannot hold
_CUTOUT_FRAMES, _CUTOUTS_PER_FRAME = 2000, 3


@DATASETS.register_module()
class CropDataset(TrainingDataset):
    """A share of the crops lies around `objects`, a share on the model's `mined` false alarms, the rest anywhere.

    `paste` is the mean number of objects tried on each crop. Crops come from a pool of cached frames, which slides
    through the data when the cache cannot hold it all. With a sampler, that picks the frames of all but the mined.
    """

    picks_images = True

    def __init__(
        self,
        framing: dict,
        crop: int | None = None,
        scale: Sequence[float] | None = None,
        least_side: float = 0,
        objects: float = 0.5,
        mined: float = 0.25,
        paste: float = 0.0,
        light: float = 1.0,
        blur: float = 0.0,
        invert: float = 0.0,
        crops_per_image: int = 8,
        cache_gb: float = 3.0,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.plan = plan_crops(self.records, crop=crop, scale=scale, least_side=least_side, **framing)
        self.objects = objects
        self.mined = mined
        self.paste = paste
        self.light = light
        self.blur = blur
        self.invert = invert
        self.crops_per_image = crops_per_image
        self.cutouts: list[list[Cutout]] = []  # by class
        self.order = np.random.default_rng(0).permutation(len(self.records))
        self._places = self.order.argsort()
        self.cache = FrameCache(self.records, self.plan.framing, cache_gb, self.motion.gaps)
        # Two laps, since a pool may run past the last place. A crowded frame is drawn more often, but not in full.
        counts = np.array([(~record.crowd).sum() for record in self.records])[self.order]
        self._occupied = np.cumsum(np.r_[0, np.tile(np.sqrt(counts), 2)])

    def __len__(self) -> int:
        return len(self.records) * self.crops_per_image

    def _pool(self, crops_so_far: int) -> range:
        """Places in `order`. It stops short of the cache's size, which leaves room for workers that run ahead."""
        count = len(self.records)
        if self.cache.capacity == count:
            return range(count)
        size = max(self.cache.capacity * 3 // 4, 1)
        start = crops_so_far // _CROPS_PER_NEW_FRAME % count
        return range(start, start + size)

    def _in_pool(self, index: int, pool: range) -> bool:
        """A pool may run past the last place and round to the first."""
        return (self._places[index] - pool.start) % len(self.order) < len(pool)

    def _draw(self, pool: range, occupied: bool, rng: np.random.Generator) -> int:
        low, high = self._occupied[pool.start], self._occupied[pool.stop]
        place = rng.integers(pool.start, pool.stop)
        if occupied and high > low:
            place = np.searchsorted(self._occupied, rng.uniform(low, high), "right") - 1
        return int(self.order[place % len(self.order)])

    def prepare(self) -> None:
        """Decode a part of the first pool on every core, and lift the objects to paste from it."""
        self.cache.share_among_ranks()
        pool, by_class = self._pool(0), defaultdict(list)
        indices = sorted(self.order[: min(len(pool), _CUTOUT_FRAMES)])
        files = [list(group) for _, group in itertools.groupby(indices, lambda index: self.records[index].path)]

        def lift_all(frames: list[int]) -> list[Cutout]:
            return [cutout for index in frames for cutout in self._lift(index, pool)]

        with ThreadPoolExecutor(decoding_threads()) as threads:
            for cutout in itertools.chain.from_iterable(threads.map(lift_all, files)):
                by_class[cutout.label].append(cutout)
        self.cutouts = list(by_class.values())

    def _lift(self, index: int, pool: range) -> list[Cutout]:
        image = self.cache.get(index, wanted=lambda other: self._in_pool(other, pool))
        record = self.records[index]
        if image is None or not self.paste:
            return []
        boxes, labels = self.cache.boxes(index), record.training_labels()
        alone = (intersection(boxes[:_CUTOUTS_PER_FRAME, None], boxes) > 0).sum(1) == 1
        return [
            cutout
            for box, label, clear in zip(boxes, labels, alone)
            if clear and label != IGNORED and (box[2:] - box[:2]).max() <= self.plan.largest
            if (cutout := cut_out(image[:, :, :3], box, label))
        ]

    def _scale_for(self, side: float, rng: np.random.Generator) -> float:
        """A scale at which an object of long `side` is neither too large for a crop nor too small to see."""
        plan = self.plan
        scale = np.exp(rng.uniform(*np.log(plan.scale)))
        if rng.random() < 0.1:  # sizes that the data lacks, up to the largest that one zoom must find
            scale = min(np.exp(rng.uniform(np.log(plan.largest / 6), np.log(plan.largest))) / side, 4.0)
        scale /= next((zoom for zoom in plan.zooms if side * scale / zoom <= plan.largest), side * scale / plan.largest)
        return max(scale, min(2 * _MIN_SIDE / side, 1.0))

    def _aim(
        self, request: BatchRequest, index: int | None, pool: range, rng: np.random.Generator
    ) -> tuple[int, np.ndarray, float]:
        """A record, the crop's centre in it, and the scale."""
        choice, crop, spots = rng.random(), self.plan.crop, request.hard_negatives
        index = self._draw(pool, choice < self.objects, rng) if index is None else index % len(self.records)
        boxes = self.cache.boxes(index)[~self.records[index].crowd]
        if choice < self.objects and len(boxes):
            box = boxes[rng.integers(len(boxes))]
            scale = self._scale_for((box[2:] - box[:2]).max(), rng)
            room = np.maximum(crop / scale - (box[2:] - box[:2]), 0) / 2
            return index, (box[:2] + box[2:]) / 2 + rng.uniform(-room, room), scale
        if choice > 1 - self.mined and spots is not None and len(spots):
            spot = spots[rng.integers(len(spots))]
            if self._in_pool(int(spot[0]), pool):
                scale = spot[3] * np.exp(rng.uniform(-0.15, 0.15))
                return int(spot[0]), spot[1:3] + rng.uniform(-0.3, 0.3, 2) * crop / scale, scale
        zoom = rng.choice(self.plan.zooms) if rng.random() < 0.1 else 1
        return index, rng.uniform(0, self.cache.sizes[index]), np.exp(rng.uniform(*np.log(self.plan.scale))) / zoom

    def sample(self, request: BatchRequest, index: int | None, rng: np.random.Generator) -> Sample:
        pool, crop = self._pool(request.step * request.batch_size), self.plan.crop
        index, centre, scale = self._aim(request, index, pool, rng)
        image = np.full((crop, crop, 3), PAD_VALUE, np.uint8)
        extent = np.minimum(max(round(crop / scale), 1), self.cache.sizes[index])
        x, y = np.clip((centre - extent / 2).round().astype(int), 0, self.cache.sizes[index] - extent)
        window = np.s_[y : y + extent[1], x : x + extent[0]]
        if (part := self.cache.get(index, window, lambda other: self._in_pool(other, pool))) is None:
            return Sample(image, np.zeros((0, 4)), np.zeros(0, np.int64), (index, 0, 0, 1, 1))
        width, height = np.clip((extent * scale).round().astype(int), 1, crop)
        part = resize(part, width, height)
        scale_x, scale_y = width / extent[0], height / extent[1]
        whole = (self.cache.boxes(index) - (x, y, x, y)) * (scale_x, scale_y, scale_x, scale_y)
        origin = (index, x, y, scale_x, scale_y)
        if rng.random() < 0.5:
            part, whole = cv2.flip(part, 1), whole[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (width, 0, width, 0)
            origin = (index, x + extent[0], y, -scale_x, scale_y)
        image[:height, :width] = part[:, :, :3]
        boxes, labels = self._label(whole, self.records[index].training_labels())
        planes, filmed = (part[:, :, 3:], len(boxes)) if is_filmed(part) else (None, 0)
        for _ in range(rng.poisson(self.paste) if self.cutouts else 0):
            alike = self.cutouts[rng.integers(len(self.cutouts))]
            cutout = alike[rng.integers(len(alike))]
            size = self._scale_for((cutout.box[2:] - cutout.box[:2]).max(), rng)
            if (box := paste(image[:height, :width], cutout, size, boxes, rng)) is not None:
                boxes, labels = np.vstack([boxes, box]), np.append(labels, cutout.label)
        if rng.random() < self.blur:
            image = blur(image, rng)
        if self.invert and rng.random() < self.invert:
            image = invert_contrast(image)
        image = jitter_light(image, self.light, rng)
        return Sample(image, boxes, labels, origin, self.motion.past_of(image, planes, boxes[filmed:], rng))

    def _label(self, whole: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The boxes that show in a crop. Those cut off, too large or too small for it become ignored regions."""
        seen, sides = whole.clip(0, self.plan.crop), (whole[:, 2:] - whole[:, :2]).max(1, initial=0)
        usable = (area(seen) >= _MIN_VISIBLE * area(whole)) & (sides >= _MIN_SIDE) & (sides <= self.plan.crop)
        return seen[area(seen) > 0], np.where(usable, labels, IGNORED)[area(seen) > 0]

    def locate(self, batch: dict, points: np.ndarray) -> np.ndarray:
        """`BatchRequest.hard_negatives` for `points` [N, 3] (image, x, y) in `batch`: each crop's first.

        After a pipeline that moves pixels, they are only somewhere in the right crop.
        """
        images, firsts = np.unique(points[:, 0].astype(int), return_index=True)
        within = points[firsts, 1:] * self.plan.crop / np.array(batch["inputs"].shape[:1:-1])
        origins = batch["origins"].numpy()[images]  # record, x, y, and the scales along x and y
        return np.column_stack([origins[:, 0], origins[:, 1:3] + within / origins[:, 3:], origins[:, 4]])
