"""Frames of labelled videos, by number."""

import bisect
import functools
import itertools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mmuav.errors import UserError
from mmuav.io.decoder import Decoder, frame_rate, open_container, upright_pixels, video_errors

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".3gp", ".avi", ".mkv", ".webm", ".wmv", ".asf", ".flv", ".ogv", ".mxf", ".dav", ".gif"}
    | {".mpg", ".mpeg", ".vob", ".ts", ".mts", ".m2ts", ".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"}
)
_KEPT_OPEN = 4
_OPENERS = threading.local()

type Passing = Callable[[int, Callable[[], np.ndarray]], None]


class Video:
    """Reads forwards where it can, and otherwise from the key frame before the one wanted."""

    def __init__(self, path: str) -> None:
        self.path = path
        with video_errors(path):
            self._open()
            packets = [(p.pts, p.is_keyframe) for p in Decoder(self._stream).packets() if not p.is_discard]
        self.count = len(packets)
        # Without a time for every frame, the only way to a frame is to count from the start.
        timed = sorted(packets) if all(time is not None for time, _ in packets) else []
        self._times = [time for time, _ in timed]
        self._keys = [0, *(number for number, (_, key) in enumerate(timed) if key and number)]
        self._recent: deque[tuple[int, Any]] = deque(maxlen=0)
        self._frames: Iterator[tuple[int, Any]] = iter(())
        self._next = self.count

    @functools.cached_property
    def seconds(self) -> list[float]:
        """Each frame's time."""
        if self._times and len(set(self._times)) == self.count:
            return [time * float(self._stream.time_base) for time in self._times]
        return [number / float(frame_rate(self._stream)) for number in range(self.count)]

    def keep(self, count: int) -> None:
        """Hold at least this many of the frames last decoded, so that going back to them costs no seek."""
        if count > (self._recent.maxlen or 0):
            self._recent = deque(self._recent, count)

    def holds(self, number: int) -> bool:
        return number in dict(self._recent)

    def _open(self) -> None:
        self._container = open_container(self.path)
        self._stream = self._container.streams.video[0]
        self._stream.cctx.thread_count = 1  # a fork copies no threads, and freeing a decoder waits for its own

    def _restart(self, key: int) -> None:
        if key:
            self._container.seek(self._times[key], stream=self._stream)
            frames = iter(Decoder(self._stream))
            start, first = next(
                ((n, f) for n, f in frames if f.pts is not None and f.pts >= self._times[key]), (0, None)
            )
            if first is not None and first.pts == self._times[key]:
                self._frames = itertools.chain([(key, first)], ((n - start + key, frame) for n, frame in frames))
                return
            self._keys = [0]  # this container's seeks are not exact
        self._container.close()
        self._open()
        self._frames = iter(Decoder(self._stream))

    def read(self, number: int, passing: Passing | None = None) -> np.ndarray:
        """Frame `number`, from 0. `passing` is offered each frame that had to be decoded on the way."""
        if self.holds(number):
            return upright_pixels(dict(self._recent)[number])
        key = self._keys[bisect.bisect(self._keys, number) - 1]
        with video_errors(self.path):
            if not key <= self._next <= number:
                self._restart(key)
            for reached, frame in self._frames:
                self._next = reached + 1
                self._recent.append((reached, frame))
                if reached == number:
                    return upright_pixels(frame)
                if reached > number:
                    break
                if passing:
                    passing(reached, functools.partial(upright_pixels, frame))
            else:
                self._next = self.count
        raise UserError(f"{self.path}: frame {number} cannot be decoded")


def open_video(path: str) -> Video:
    """One of a few videos that this thread keeps open."""
    # A forked worker keeps its parent's too, so that it never frees what is in it.
    openers = vars(_OPENERS)
    if (process := str(os.getpid())) not in openers:
        openers[process] = functools.lru_cache(_KEPT_OPEN)(lambda path, changed: Video(path))
    return openers[process](path, os.stat(path).st_mtime_ns)
