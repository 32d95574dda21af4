"""A model's motion input: after a frame's three colours, a plane for each gap that shows what has changed over it."""

import bisect
from collections.abc import Sequence

import cv2
import numpy as np

from mmuav.errors import UserError
from mmuav.structures.alignment import View, align
from mmuav.structures.framing import PAD_VALUE, Framing

UNKNOWN = PAD_VALUE  # a plane's level where there is no past: in a still, after a cut, and in the padding
UNCHANGED, GAIN = 128, 3  # a plane is UNCHANGED + GAIN * |difference in grey levels|
MAX_GAPS, MAX_GAP = 4, 1.0
_OLDEST = 1.5  # seconds, past which a frame says nothing about the present


def checked_gaps(gaps: Sequence[float] | None) -> tuple[float, ...]:
    gaps = gaps or ()
    numbers = isinstance(gaps, list | tuple) and all(isinstance(gap, int | float) for gap in gaps)
    if not (numbers and len(gaps) <= MAX_GAPS and all(a < b <= MAX_GAP for a, b in zip([0, *gaps], gaps))):
        raise UserError(
            f"model.motion_gaps takes up to {MAX_GAPS} rising times in seconds, of at most {MAX_GAP:g}, such as "
            f"[0.07, 0.2], not {gaps}"
        )
    return tuple(gaps)


def past_frames(times: Sequence[float], now: int, gaps: Sequence[float]) -> list[int | None]:
    """For each gap, the index in the rising `times` nearest to that long before `times[now]`, or None.

    No two gaps share a frame, so a slow camera gives its last few.
    """
    chosen: list[int | None] = []
    newer = now
    for gap in gaps:
        wanted = times[now] - gap
        after = bisect.bisect(times, wanted, hi=newer)
        near = [index for index in (after - 1, after) if 0 <= index < newer]
        near = [index for index in near if gap / 2 <= times[now] - times[index] <= _OLDEST]
        chosen.append(min(near, key=lambda index: abs(times[index] - wanted), default=None))
        newer = newer if chosen[-1] is None else chosen[-1]
    return chosen


def motion_plane(now: np.ndarray, past: np.ndarray | None) -> np.ndarray:
    """From grey frames that are aligned."""
    if past is None:
        return np.full(now.shape, UNKNOWN, np.uint8)
    return cv2.convertScaleAbs(cv2.absdiff(now, past), alpha=GAIN, beta=UNCHANGED)


def with_planes(image: np.ndarray, planes: Sequence[np.ndarray]) -> np.ndarray:
    """[H, W, 3 + planes]"""
    return cv2.merge([*cv2.split(image), *planes]) if planes else image


def as_still(image: np.ndarray, planes: int) -> np.ndarray:
    return with_planes(image, [motion_plane(image[:, :, 0], None) for _ in range(planes)])


def _with_motion(image: np.ndarray, now: View, past: Sequence[View | None]) -> np.ndarray:
    return with_planes(image, [motion_plane(now.grey, align(now, view) if view else None) for view in past])


def with_motion(scaled: np.ndarray, past: Sequence[np.ndarray | None], framing: Framing) -> np.ndarray:
    """The input for a frame that `framing` has scaled, given the unscaled frame at each gap before it."""
    if all(frame is None for frame in past):
        return as_still(scaled, len(past))
    return _with_motion(scaled, View(scaled), [x if x is None else View(framing.scale(x)) for x in past])


class History:
    """One source's recent frames."""

    def __init__(self, gaps: Sequence[float]) -> None:
        self.gaps = gaps
        self._times: list[float] = []
        self._views: list[View] = []

    def add(self, image: np.ndarray, seconds: float) -> np.ndarray:
        """Remember the source's next frame, and give the input for it."""
        if not self.gaps:
            return image
        if self._times and seconds <= self._times[-1]:
            self._times, self._views = [], []
        self._times.append(seconds)
        self._views.append(View(image))
        chosen = past_frames(self._times, len(self._times) - 1, self.gaps)
        stacked = _with_motion(image, self._views[-1], [None if i is None else self._views[i] for i in chosen])
        spent = max(bisect.bisect(self._times, seconds - self.gaps[-1]) - len(self.gaps), 0)
        del self._times[:spent], self._views[:spent]
        return stacked
