"""Sources in, files out. Decoding, detection and writing each have a thread."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from mmuav.errors import UserError
from mmuav.inference.detector import Detector
from mmuav.inference.feed import Feed
from mmuav.inference.frames import Frame, Source
from mmuav.inference.outputs import Outputs
from mmuav.inference.tracked import Tracked, Tracking

_BEHIND = 4  # writes that may be waiting


@dataclass
class Summary:
    frames: int = 0
    detections: int = 0
    alerts: int = 0
    dropped: int = 0
    failures: list[str] = field(default_factory=list)


class Pipeline:
    """`track` holds the options of `Detector.track`, or is None for no tracking. Setting `stop` ends a run cleanly."""

    def __init__(self, detector: Detector, outputs: Outputs, track: dict[str, Any] | None = None) -> None:
        self.detector, self.outputs, self.track = detector, outputs, track
        self.summary, self.stop = Summary(), threading.Event()
        self._tracking: Tracking | None = None
        self._writes: deque[Future] = deque()

    def _write(self, method: Callable, *args: Any) -> None:
        self._writes.append(self._writer.submit(method, *args))
        while self._writes and (len(self._writes) > _BEHIND or self._writes[0].done()):
            self._writes.popleft().result()

    def _end(self, source: Source) -> None:
        for track in self._tracking.finish(source) if self._tracking else ():
            self._write(self.outputs.track, source, track)

    def _frames(self, feed: Feed, notify: Callable) -> Iterator[Frame]:
        for item in feed:
            if isinstance(item, Frame):
                yield item
            elif isinstance(item, Source):
                self._end(item)
            else:
                self.summary.failures.append(str(item))
            self.summary.dropped = feed.dropped
            notify(item)

    def _results(self, frames: Iterator[Frame]) -> Iterable[Tracked]:
        if self.track is None:
            return self.detector.stream(frames)
        self._tracking = self.detector.track(frames, **self.track)
        return self._tracking

    def run(
        self, sources: Sequence[Source], notify: Callable[[Frame | Source | UserError], None] = lambda item: None
    ) -> Summary:
        """`notify` hears of each frame done, each source that fails, and each source's end."""
        feed = Feed(sources, self.stop)
        with ThreadPoolExecutor(1) as self._writer:
            try:
                for result in self._results(self._frames(feed, notify)):
                    self._write(self.outputs.result, result)
                    self.summary.frames += 1
                    self.summary.detections += len(result)
                    self.summary.alerts += len(result.confirmed)
            finally:
                feed.close()
            for source in sources:
                self._end(source)
            for write in self._writes:
                write.result()
        return self.summary
