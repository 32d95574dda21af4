"""Motion planes for training samples: from their video where they have one, and else made up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from mmuav.data.drawn.disturbances import add_intruders, add_unrest
from mmuav.data.drawn.movement import add_mover, imprint_in, random_path
from mmuav.errors import UserError
from mmuav.structures.alignment import View, align
from mmuav.structures.motion import as_still, motion_plane, with_planes

SAME, _NO_PAST = 128, 0  # levels of a stored plane


class Past(NamedTuple):
    """`change` [gaps, H, W] is each aligned earlier frame less the present one. `filmed` says that it is real."""

    change: np.ndarray
    filmed: bool

    def frames(self, image: np.ndarray) -> list[np.ndarray]:
        """In grey: the present one, then each before it."""
        now = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        return [now, *(cv2.add(now, plane, dtype=cv2.CV_8U) for plane in self.change)]


def with_changes(image: np.ndarray, past: Sequence[np.ndarray | None]) -> np.ndarray:
    """A frame as it is cached. Its planes keep their sign, so that they resize and warp as its colours do."""
    now = View(image)
    aligned = [None if frame is None else align(now, View(frame)) for frame in past]
    if any(frame is None for frame in aligned):
        return with_planes(image, [np.full_like(now.grey, _NO_PAST)] * len(past))
    return with_planes(image, [np.maximum(cv2.addWeighted(frame, 1, now.grey, -1, SAME), 1) for frame in aligned])


def is_filmed(cached: np.ndarray) -> bool:
    return cached.shape[2] > 3 and bool(cached[0, 0, 3] != _NO_PAST)


@dataclass(frozen=True)
class MotionRecipe:
    """A share of the samples is `dropped` to stills, and a share of the objects that we move is `hovering`."""

    gaps: Sequence[float] = ()
    dropped: float = 0.5
    hovering: float = 0.2

    def __post_init__(self) -> None:
        if not (0 <= self.dropped <= 1 and 0 <= self.hovering <= 1):
            raise UserError("train_dataloader.dataset.motion: `dropped` and `hovering` are shares from 0 to 1")

    def past_of(
        self, image: np.ndarray, planes: np.ndarray | None, still_boxes: np.ndarray, rng: np.random.Generator
    ) -> Past | None:
        """`planes` [H, W, gaps] are as cached, or None for a still. The objects in `still_boxes` are made to move."""
        if not self.gaps or rng.random() < self.dropped:
            return None
        change = np.zeros((len(self.gaps), *image.shape[:2]), np.float32)
        if planes is not None:
            change[:, : planes.shape[0], : planes.shape[1]] = planes.transpose(2, 0, 1) - np.float32(SAME)
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        for box in still_boxes:
            add_mover(change, [imprint_in(grey, box)], random_path(self.gaps, self.hovering, rng), rng)
        return Past(change, planes is not None)

    def model_input(
        self, image: np.ndarray, past: Past | None, boxes: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        if past is None:
            return as_still(image, len(self.gaps))
        image = image.copy()
        add_intruders(image, past.change, boxes, rng)
        if not past.filmed:
            add_unrest(image, past.change, rng)
        now, *before = past.frames(image)
        known = len(before) if rng.random() < 0.95 else 1  # as in a video's first frames
        return with_planes(
            image, [motion_plane(now, frame if gap < known else None) for gap, frame in enumerate(before)]
        )
