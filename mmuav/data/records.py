"""The one shape that every format is read into."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

IGNORED = -1  # the label of a region that is neither object nor background, whatever the class


@dataclass(slots=True)
class Record:
    """An image, or a video's `frame`, with `boxes` [N, 4] (x1, y1, x2, y2 in upright pixels) and `labels` [N].

    `crowd` [N] marks boxes that are no target and no background: for their class in scoring, or for every
    class when labelled IGNORED. `id` is the dataset's (`own_id`), or the image's place in its split, from 1.
    """

    path: str
    width: int
    height: int
    boxes: np.ndarray
    labels: np.ndarray
    crowd: np.ndarray
    frame: int | None = None
    scene: str | None = None
    id: int | str | None = None
    unclipped: np.ndarray | None = None
    own_id: bool = False

    @property
    def scored_boxes(self) -> np.ndarray:
        """A COCO file's boxes are scored as written, even past the image's edge, as pycocotools scores them."""
        return self.boxes if self.unclipped is None else self.unclipped

    @property
    def name(self) -> str:
        return self.path if self.frame is None else f"{self.path}#{self.frame}"

    def training_labels(self) -> np.ndarray:
        return np.where(self.crowd, IGNORED, self.labels)


class Problem(NamedTuple):
    """Something dropped, changed or doubtful. `place` is a file, with its line or entry where it has one."""

    kind: str
    place: str
    detail: str

    def __str__(self) -> str:
        return f"{self.place}: {self.detail}"


@dataclass
class Corpus:
    """A whole dataset. `category_ids` gives, for each split, the label that each of its own ids stands for.

    `held_out` has an opaque key for each file that was held out of data with no val split. `frame_stride` is the one
    that thinned its video: the widest, where several datasets each chose their own.
    """

    format: str
    classes: list[str]
    splits: dict[str, list[Record]]
    problems: list[Problem] = field(default_factory=list)
    category_ids: dict[str, dict[int, int]] = field(default_factory=dict)
    held_out: list[str] = field(default_factory=list)
    frame_stride: int = 1


def spread(records: list[Record], count: int) -> list[Record]:
    """At most `count`, evenly from first to last."""
    return [records[index] for index in np.unique(np.linspace(0, len(records) - 1, count).astype(int))]
