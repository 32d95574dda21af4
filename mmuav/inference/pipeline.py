"""Sources in, files out. Decoding, detection and writing each have a thread."""

import copy
import itertools
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from mmuav.errors import UserError
from mmuav.inference.detector import Detector
from mmuav.inference.feed import Feed
from mmuav.inference.outputs import Outputs
from mmuav.inference.sources import Frame, Source
from mmuav.inference.tracking import Tracker
from mmuav.structures.detections import merge

_BEHIND = 4  # writes that may be waiting
WEAK = 0.4  # of the threshold: the least score that continues a track
SAME_OBJECT = 0.3  # IoU at which two boxes, of any classes, are one to the tracker


@dataclass
class Summary:
    frames: int = 0
    detections: int = 0
    alerts: int = 0
    dropped: int = 0
    failures: list[str] = field(default_factory=list)


class Pipeline:
    """`track` holds the `Tracker`'s options, or is None for no tracking. Setting `stop` ends a run cleanly."""

    def __init__(self, detector: Detector, outputs: Outputs, track: dict[str, Any] | None = None) -> None:
        self.detector, self.outputs, self.track = detector, outputs, track
        self.summary, self.stop = Summary(), threading.Event()
        self._sensitive = copy.copy(detector)
        self._sensitive.score_thr *= WEAK
        self._trackers: dict[Source, Tracker] = {}
        self._ids = itertools.count(1)
        self._writes: deque[Future] = deque()

    def _write(self, method: Callable, *args: Any) -> None:
        self._writes.append(self._writer.submit(method, *args))
        while self._writes and (len(self._writes) > _BEHIND or self._writes[0].done()):
            self._writes.popleft().result()

    def _detect(self, frame: Frame) -> None:
        source, detector = frame.source, self.detector
        if self.track is None or source.kind == "image":
            found = detector(frame.image)
            self._write(self.outputs.frame, frame, found, [None] * len(found))
        else:
            if source not in self._trackers:
                self._trackers[source] = Tracker(len(detector.classes), detector.score_thr, ids=self._ids, **self.track)
            found = merge(self._sensitive(frame.image), SAME_OBJECT, across_classes=True)
            step = self._trackers[source].update(found, frame.image, frame.index, frame.seconds)
            found = step.found
            self._write(self.outputs.frame, frame, found, step.track_ids)
            for track in step.confirmed:
                self._write(self.outputs.alert, source, copy.deepcopy(track))
            for track in step.ended:
                self._write(self.outputs.track, source, track)
            self.summary.alerts += len(step.confirmed)
        self.summary.frames += 1
        self.summary.detections += len(found)

    def _end(self, source: Source) -> None:
        for track in self._trackers.pop(source).finish() if source in self._trackers else ():
            self._write(self.outputs.track, source, track)
        self._write(self.outputs.end, source)

    def run(
        self, sources: Sequence[Source], notify: Callable[[Frame | Source | UserError], None] | None = None
    ) -> Summary:
        """`notify` hears of each frame done, each source that fails, and each source's end."""
        if self.track is not None:
            self.outputs.start_tracks()
        feed = Feed(sources, self.stop)
        with ThreadPoolExecutor(1) as self._writer:
            try:
                for item in feed:
                    if isinstance(item, Frame):
                        self._detect(item)
                    elif isinstance(item, Source):
                        self._end(item)
                    else:
                        self.summary.failures.append(str(item))
                    self.summary.dropped = feed.dropped
                    if notify:
                        notify(item)
            finally:
                feed.close()
            for source in list(self._trackers):
                self._end(source)
            for write in self._writes:
                write.result()
        return self.summary
