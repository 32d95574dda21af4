"""A split's truths and detections as flat arrays, and the pairs of them that share an image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from mmuav.data.records import Record
from mmuav.structures.detections import Detections

_PAIRS_AT_ONCE = 2_000_000


@dataclass
class Table:
    """Rows in the order of their `images`, which are places in the split."""

    images: np.ndarray
    boxes: np.ndarray
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))


@dataclass
class Truths(Table):
    crowd: np.ndarray

    @classmethod
    def of(cls, records: Sequence[Record]) -> Truths:
        images = np.repeat(np.arange(len(records)), [len(record.labels) for record in records])
        return cls(
            images,
            *(np.concatenate([getattr(r, name) for r in records]) for name in ("scored_boxes", "labels", "crowd")),
        )


@dataclass
class Found(Table):
    """Within an image, the best score comes first."""

    scores: np.ndarray

    @classmethod
    def of(cls, detections: Sequence[Detections]) -> Found:
        joined, images = (
            Detections.join(list(detections)),
            np.repeat(np.arange(len(detections)), [*map(len, detections)]),
        )
        return cls(images, joined.boxes.astype(np.float64), joined.labels, joined.scores.astype(np.float64)).sorted()

    def sorted(self) -> Found:
        return self[np.lexsort((-self.scores, self.images))]

    def capped(self, cap: int, each_class: bool) -> Found:
        groups = self.images * (self.labels.max(initial=0) + 1) + self.labels if each_class else self.images
        order = groups.argsort(kind="stable")
        places = np.arange(len(self)) - np.searchsorted(groups[order], groups[order])
        return self[np.sort(order[places < cap])]


def pairs(first: Table, second: Table) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows of every pair in one image, in pieces of bounded size, ordered by the first."""
    starts = np.searchsorted(second.images, first.images)
    counts = np.searchsorted(second.images, first.images, "right") - starts
    cuts = np.searchsorted(counts.cumsum(), np.arange(_PAIRS_AT_ONCE, counts.sum(), _PAIRS_AT_ONCE))
    for rows in np.split(np.arange(len(first)), cuts):
        own = counts[rows]
        yield np.repeat(rows, own), np.arange(own.sum()) + np.repeat(starts[rows] - own.cumsum() + own, own)
