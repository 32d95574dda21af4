"""Decoding ahead of the detector, in bounded memory."""

import threading
from collections import deque
from collections.abc import Iterator, Sequence

from mmuav.errors import UserError
from mmuav.inference.sources import Frame, Source, frames_of

_AHEAD = 4


class Feed:
    """Files are read in order and lose no frame. Each live source is read at once, and offers only its newest.

    Yields frames, each source's `UserError` if it fails, and the `Source` itself when it ends.
    """

    def __init__(self, sources: Sequence[Source], stop: threading.Event) -> None:
        self.dropped = 0
        self._stop, self._changed = stop, threading.Condition()
        self._waiting: deque[Frame | Source | Exception] = deque()
        files = [source for source in sources if source.kind != "live"]
        groups = [files, *([source] for source in sources if source.kind == "live")]
        self._threads = [threading.Thread(target=self._read, args=(group,), daemon=True) for group in groups]
        self._reading = len(groups)

    def _offer(self, item: Frame | Source | Exception) -> None:
        with self._changed:
            if isinstance(item, Frame) and item.source.kind == "live":
                for place, older in enumerate(self._waiting):
                    if isinstance(older, Frame) and older.source == item.source:
                        self._waiting[place], self.dropped = item, self.dropped + 1
                        return
            else:
                self._changed.wait_for(lambda: len(self._waiting) < _AHEAD + self._reading or self._stop.is_set())
            self._waiting.append(item)
            self._changed.notify_all()

    def _read(self, sources: Sequence[Source]) -> None:
        try:
            for source in sources:
                try:
                    for frame in frames_of(source, self._stop):
                        if self._stop.is_set():
                            return
                        self._offer(frame)
                except Exception as error:  # handed to the consumer, which raises all but a UserError
                    self._offer(error)
                self._offer(source)
        finally:
            with self._changed:
                self._reading -= 1
                self._changed.notify_all()

    def __iter__(self) -> Iterator[Frame | Source | UserError]:
        for thread in self._threads:
            thread.start()
        while not self._stop.is_set() and (self._reading or self._waiting):
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or not self._reading, timeout=0.1)
                item = self._waiting.popleft() if self._waiting else None
                self._changed.notify_all()
            if isinstance(item, Frame | Source | UserError):
                yield item
            elif item is not None:
                raise item

    def close(self) -> None:
        self._stop.set()
        with self._changed:
            self._changed.notify_all()
        for thread in self._threads:
            if thread.is_alive():
                thread.join(6)  # past a stream's time-out; exit would otherwise cut a decoder off mid-call
