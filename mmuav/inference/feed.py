"""Decoding ahead of the detector, in bounded memory."""

import atexit
import threading
import time
import warnings
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from mmuav.errors import UserError
from mmuav.inference.decoding import TIMEOUT, Listener, follow, frames_of
from mmuav.inference.frames import Frame, Source
from mmuav.io.decoder import LoginRefused

_AHEAD = 4
GRACE = 7.0  # seconds for which cameras are tried when nothing else works


class _Camera(Listener):
    """Retries for as long as the run has a reason to go on."""

    def __init__(self, feed: Feed, source: Source) -> None:
        self.feed, self.source, self.began = feed, source, time.monotonic()
        self.connections, self.connected = 0, False

    def up(self) -> None:
        self.connections += 1
        self.connected = True
        self.feed.hopeless.discard(self.source)

    def down(self, error: UserError, delay: float) -> None:
        if self.connected:
            self.connected = False
            self.feed.offer(self.source)
        if not self.connections and (isinstance(error, LoginRefused) or time.monotonic() - self.began >= GRACE):
            self.feed.hopeless.add(self.source)
        if len(self.feed.hopeless) >= self.feed.reading:
            raise error
        # Python shows a warning's text only once, so each outage has its number.
        warnings.warn(f"{error}. Reconnecting in {delay:g} s (outage {self.connections}).", stacklevel=1)


class Feed:
    """Files are read in order and lose no frame. Each live source is read at once, and offers only its newest.

    Yields frames, each source's `UserError` if it fails, and the `Source` itself when it ends or goes down.
    """

    def __init__(self, sources: Sequence[Source], stop: threading.Event) -> None:
        self.dropped = 0
        self.hopeless: set[Source] = set()
        self._stop, self._changed = stop, threading.Condition()
        self._waiting: deque[Frame | Source | Exception] = deque()
        files = [source for source in sources if source.kind != "live"]
        groups = [[source] for source in sources if source.kind == "live"] + ([files] if files else [])
        self._threads = [threading.Thread(target=self._read, args=(group,), daemon=True) for group in groups]
        self.reading = len(groups)

    def offer(self, item: Frame | Source | Exception) -> None:
        with self._changed:
            if isinstance(item, Frame) and item.connection:
                for place, older in enumerate(self._waiting):
                    same = isinstance(older, Frame) and (older.source, older.connection)
                    if same == (item.source, item.connection):
                        self._waiting[place] = item
                        self.dropped += 1
                        return
            else:
                self._changed.wait_for(lambda: len(self._waiting) < _AHEAD + self.reading or self._stop.is_set())
            self._waiting.append(item)
            self._changed.notify_all()

    def _frames(self, source: Source) -> Iterable[Frame]:
        return follow(source, self._stop, _Camera(self, source)) if source.kind == "live" else frames_of(source)

    def _read(self, sources: Sequence[Source]) -> None:
        try:
            for source in sources:
                try:
                    for frame in self._frames(source):
                        if self._stop.is_set():
                            return
                        self.offer(frame)
                except Exception as error:  # handed to the consumer, which raises all but a UserError
                    self.offer(error)
                self.offer(source)
        finally:
            with self._changed:
                self.reading -= 1
                self._changed.notify_all()

    def __iter__(self) -> Iterator[Frame | Source | UserError]:
        atexit.register(self.close)  # a program may end in mid-stream, and threads cannot be joined any later
        for thread in self._threads:
            thread.start()
        while not self._stop.is_set() and (self.reading or self._waiting):
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or not self.reading, timeout=0.1)
                item = self._waiting.popleft() if self._waiting else None
                self._changed.notify_all()
            if isinstance(item, Frame | Source | UserError):
                yield item
            elif item is not None:
                raise item

    def close(self) -> None:
        atexit.unregister(self.close)
        self._stop.set()
        with self._changed:
            self._changed.notify_all()
        deadline = time.monotonic() + TIMEOUT + 1  # exit would otherwise cut a decoder off mid-call
        for thread in self._threads:
            if thread.is_alive():
                thread.join(max(deadline - time.monotonic(), 0))
