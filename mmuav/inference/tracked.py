"""Frames in, detections with identities out: what `Detector.track` returns."""

import copy
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from mmuav.inference.frames import Frame, Source
from mmuav.inference.tracking import Track, Tracker
from mmuav.structures.detections import Detections, merge

WEAK = 0.4  # of the threshold: the least score that a track takes
SAME_OBJECT = 0.3  # IoU at which two boxes, of any classes, are one to the tracker


@dataclass(frozen=True, kw_only=True)
class Tracked(Detections):
    """A frame's detections, each labelled as its whole track is. `track_ids` [N] count from 1.

    `confirmed` and `ended` are the tracks that changed state with this frame. Only a confirmed track ends.
    """

    track_ids: np.ndarray
    frame: Frame
    confirmed: list[Track] = field(default_factory=list)
    ended: list[Track] = field(default_factory=list)

    @classmethod
    def untracked(cls, found: Detections, frame: Frame) -> Tracked:
        """With id 0, as for a still image."""
        return cls(**vars(found), track_ids=np.zeros(len(found), np.int64), frame=frame)


class Tracking(Iterator[Tracked]):
    """Takes a frame only when asked for a result. Frames of several sources may be mixed: each has its own tracks."""

    def __init__(self, frames: Iterable[Frame], detect: Callable[[Frame, float], Detections], blank: Tracker) -> None:
        self._frames, self._detect, self._blank = iter(frames), detect, blank
        self._trackers: dict[Source, tuple[int, Tracker]] = {}

    def __next__(self) -> Tracked:
        frame = next(self._frames)
        source, score_thr = frame.source, self._blank.score_thr
        if source.kind == "image":
            return Tracked.untracked(self._detect(frame, score_thr), frame)
        found = merge(self._detect(frame, WEAK * score_thr), SAME_OBJECT, across_classes=True)
        ended = []
        if source not in self._trackers or self._trackers[source][0] != frame.connection:
            ended = self.finish(source)
            self._trackers[source] = frame.connection, self._blank.sibling()
        step = self._trackers[source][1].update(found, frame.image, frame.index, frame.seconds)
        ended += step.ended + (self.finish(source) if frame.last else [])
        return Tracked(
            **vars(step.found),
            track_ids=np.array(step.track_ids, np.int64),
            frame=frame,
            confirmed=copy.deepcopy(step.confirmed),  # as they are now, whichever thread reads them later
            ended=ended,
        )

    def finish(self, source: Source | None = None) -> list[Track]:
        """End the tracks of one source, as when it goes down, or of all. Frames that follow start afresh."""
        sources = [known for known in self._trackers if source in (None, known)]
        return list(itertools.chain.from_iterable(self._trackers.pop(known)[1].finish() for known in sources))

    def close(self) -> None:
        """Stop reading the source. Dropping the last reference does the same."""
        getattr(self._frames, "close", lambda: None)()
