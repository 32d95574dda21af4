"""One interface to a checkpoint or an export."""

import functools
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmuav.errors import UserError
from mmuav.inference.backends import open_backend
from mmuav.inference.frames import Frame, Source
from mmuav.inference.sources import frames_from
from mmuav.inference.tiling import detect_in_tiles
from mmuav.inference.tracked import Tracked, Tracking
from mmuav.inference.tracking import Tracker
from mmuav.io.images import as_pixels
from mmuav.structures.detections import Detections, iou_thr_for_views, merge
from mmuav.structures.framing import Framing, to_source
from mmuav.structures.motion import History, with_motion
from mmuav.zoo import ASSETS

BUNDLED_MODEL = ASSETS / "kestrel_n_sky.onnx"
MAX_WHOLE_PIXELS = 2560 * 1600
_TILE = 1280


class Detector:
    """Call it with a BGR array or an image's path to get `Detections` in that image's pixels, best first.

    `model` is a checkpoint, a work directory or an export; by default the bundled one. `size` replaces the model's
    working size, and 0 keeps each frame's own. `tile` cuts frames, at their own size unless `size` is given, into
    tiles of that side. `score_thr`, `iou_thr` and `max_detections` default to the model's. An export runs the frames of
    `streams` threads at once, each on its share of the cores, which is faster in all than taking turns on every core.
    """

    def __init__(
        self,
        model: str | Path | None = None,
        score_thr: float | None = None,
        iou_thr: float | None = None,
        max_detections: int | None = None,
        size: int | None = None,
        tile: int | None = None,
        backend: str = "auto",
        streams: int = 1,
    ) -> None:
        if not (0 <= (score_thr or 0) <= 1 and 0 <= (iou_thr or 0) <= 1):
            raise UserError("The score and IoU thresholds must be from 0 to 1")
        if tile is not None and tile < 64:
            raise UserError(f"A tile must be at least 64 pixels wide, not {tile}")
        self.backend = open_backend(Path(model or BUNDLED_MODEL), backend, streams)
        spec = self.backend.spec
        self.classes, self.tile = spec.classes, tile
        self.motion_gaps = spec.motion_gaps
        self.score_thr = spec.score_thr if score_thr is None else score_thr
        self.iou_thr = spec.iou_thr if iou_thr is None else iou_thr
        self.max_detections = max_detections or spec.max_detections
        self.framing = Framing(spec.size, spec.max_zoom) if size is None and not tile else Framing(size or None)
        self._running = threading.Semaphore(1 if self.backend.name == "torch" else streams)  # its sets of buffers

    def pad(self, scaled: np.ndarray) -> np.ndarray:
        side = self.backend.spec.input_side or 0
        return self.framing.pad(scaled, side, side)

    def _candidates(self, image: np.ndarray, score_thr: float) -> Detections:
        with self._running:
            boxes, scores, labels = self.backend(self.pad(image), score_thr)
        return Detections(boxes, scores, labels, len(scores) >= self.backend.spec.max_candidates)

    def __call__(self, image: Any, past: Sequence[Any] | None = None) -> Detections:
        """A still, unless `past` holds the frame, or None, at each of the model's `motion_gaps` before it."""
        past = [None] * len(self.motion_gaps) if past is None else [x if x is None else as_pixels(x) for x in past]
        if len(past) != len(self.motion_gaps):
            raise UserError(f"This model takes {len(self.motion_gaps)} past frames, not {len(past)}")
        image = as_pixels(image)
        return self._detect(with_motion(self.framing.scale(image), past, self.framing), image.shape, self.score_thr)

    def stream(self, source: Any, rate: float = 30.0) -> Iterator[Tracked]:
        """As `track`, with motion but no tracks: each frame's own detections, with id 0."""
        detect = self._following()
        return (Tracked.untracked(detect(frame, self.score_thr), frame) for frame in frames_from(source, rate))

    def track(
        self,
        source: Any,
        confirm: float = 3.0,
        patience: float = 2.0,
        rate: float = 30.0,
        ids: Iterator[int] | None = None,
    ) -> Tracking:
        """Yields a `Tracked` for each frame of a path, URL or camera number, or of an iterable of images or `Frame`s.

        A track is confirmed when its scores add up to `confirm`, and ends after `patience` seconds unseen. Images
        have no time, so they count as `rate` a second. `ids` numbers the tracks. Each call has its own state, and
        may run in its own thread.
        """
        blank = Tracker(len(self.classes), self.score_thr, confirm, patience, ids)
        return Tracking(frames_from(source, rate), self._following(), blank)

    def _following(self) -> Callable[[Frame, float], Detections]:
        """Detects in frames as they come, with a past for each source that lasts as long as its connection."""
        histories: dict[Source, tuple[int, History]] = {}

        def detect(frame: Frame, score_thr: float) -> Detections:
            connection, history = histories.pop(frame.source, (None, None))
            if history is None or connection != frame.connection:
                history = History(self.motion_gaps)
            if not frame.last:
                histories[frame.source] = frame.connection, history
            scaled = history.add(self.framing.scale(frame.image), frame.seconds)
            return self._detect(scaled, frame.image.shape, score_thr)

        return detect

    def _detect(self, scaled: np.ndarray, shape: tuple[int, ...], score_thr: float) -> Detections:
        """`scaled` is the model's input for a frame of `shape`."""
        candidates = functools.partial(self._candidates, score_thr=score_thr)
        height, width = shape[:2]
        tile = self.tile or (_TILE if scaled.shape[0] * scaled.shape[1] > MAX_WHOLE_PIXELS else 0)
        if side := self.backend.spec.input_side:
            tile = min(self.tile or side, side)
        tiled = 0 < tile < max(scaled.shape[:2])
        found = detect_in_tiles(scaled, tile, candidates) if tiled else candidates(scaled)
        found = merge(found, iou_thr_for_views(self.iou_thr) if tiled else self.iou_thr, self.max_detections)
        found = to_source(found, (scaled.shape[1] / width, scaled.shape[0] / height), width, height)
        # At a scoring threshold the caps only cut off noise.
        if found.truncated and len(found) and found.scores[-1] >= 0.05:
            warnings.warn("A frame reached the model's cap on detections, so objects may be missing", stacklevel=3)
        return found
