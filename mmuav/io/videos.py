"""Frames of labelled videos, by number."""

import bisect
import functools
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from mmuav.errors import UserError
from mmuav.io.images import MAX_PIXELS
from mmuav.io.urls import Url

VIDEO_SUFFIXES = frozenset({".mp4", ".avi", ".mov", ".mkv", ".mpg", ".mpeg", ".m4v", ".webm", ".wmv", ".ts", ".mts"})


class LoginRefused(UserError):
    """Trying again is unlikely to help."""


@contextmanager
def video_errors(name: str) -> Iterator[None]:
    import av

    try:
        yield
    except (av.HTTPUnauthorizedError, av.HTTPForbiddenError) as error:
        raise LoginRefused(f"{name}: {error.strerror}") from None
    except av.ExitError:
        raise UserError(f"{name}: sent nothing in time") from None
    except av.FFmpegError as error:
        raise UserError(f"{name}: {error.strerror}") from None  # FFmpeg's own message may hold a password
    except IndexError:
        raise UserError(f"{name}: holds no video") from None


def open_container(address: str | Url, timeout: float | None = None) -> Any:
    """A file, device or stream. Use it inside `video_errors`."""
    import av

    if isinstance(address, Url):
        return av.open(address.reveal(), options=dict(rtsp_transport="tcp"), timeout=timeout)
    path = os.path.abspath(address)  # a colon in a name is no protocol
    return av.open(path, options=dict(protocol_whitelist="file"), timeout=timeout)


class Decoder:
    """Yields a stream's frames with their numbers, and goes on past a damaged packet."""

    def __init__(
        self, stream: Any, on_packet: Callable[[Any], None] | None = None, stop: threading.Event | None = None
    ) -> None:
        self._stream, self._on_packet, self._stop = stream, on_packet, stop
        self.decoded = self.damaged = 0

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        import av

        for packet in self._stream.container.demux(self._stream):
            if self._stop and self._stop.is_set():
                return
            if self._on_packet and packet.size:
                self._on_packet(packet)
            try:
                frames = packet.decode()
            except av.FFmpegError:
                self.damaged += 1
                continue
            for frame in frames:
                yield self.decoded + self.damaged, frame
                self.decoded += 1

    def check(self, name: str) -> None:
        """Once a file has been read, raise what was lost."""
        if self.damaged:
            raise UserError(f"{name}: {self.decoded} frames were read, and {self.damaged} could not be decoded")


def upright_pixels(frame: Any) -> np.ndarray:
    """A decoded frame as BGR, turned as a player would show it."""
    if frame.width * frame.height > MAX_PIXELS:
        raise UserError(f"A frame of {frame.width}x{frame.height} is more than the limit of {MAX_PIXELS:,} pixels")
    return np.ascontiguousarray(np.rot90(frame.to_ndarray(format="bgr24"), round(frame.rotation / 90)))


class Video:
    """Reads forwards where it can, and otherwise from the key frame before the one wanted."""

    def __init__(self, path: str) -> None:
        import av

        self.path = path
        with video_errors(path):
            self._container = av.open(path)
            self._stream = self._container.streams.video[0]
            packets = [
                (p.pts, p.is_keyframe) for p in self._container.demux(self._stream) if p.size and not p.is_discard
            ]
        self.count = len(packets)
        # Without a time for every frame, the only way to a frame is to count from the start.
        timed = sorted(packets) if all(time is not None for time, _ in packets) else []
        self._times = [time for time, _ in timed]
        self._keys = [0, *(number for number, (_, key) in enumerate(timed) if key and number)]
        self._frames: Iterator[Any] = iter(())
        self._next = self.count

    def _restart(self, key: int) -> None:
        import av

        if key:
            self._container.seek(self._times[key], stream=self._stream)
            frames = self._container.decode(self._stream)
            first = next((f for f in frames if f.pts is not None and f.pts >= self._times[key]), None)
            if first is not None and first.pts == self._times[key]:
                self._frames, self._next = _chain(first, frames), key
                return
            self._keys = [0]  # this container's seeks are not exact
        self._container.close()
        self._container = av.open(self.path)
        self._stream = self._container.streams.video[0]
        self._frames, self._next = self._container.decode(self._stream), 0

    def read(self, number: int, passing: Callable[[int, Callable[[], np.ndarray]], None] | None = None) -> np.ndarray:
        """Frame `number`, from 0. `passing` is offered each frame that had to be decoded on the way."""
        key = self._keys[bisect.bisect(self._keys, number) - 1]
        with video_errors(self.path):
            if not key <= self._next <= number:
                self._restart(key)
            for frame in self._frames:
                self._next += 1
                if self._next > number:
                    return upright_pixels(frame)
                if passing:
                    passing(self._next - 1, functools.partial(upright_pixels, frame))
        raise UserError(f"{self.path}: frame {number} cannot be decoded")


def _chain(first: Any, rest: Iterator[Any]) -> Iterator[Any]:
    yield first
    yield from rest


@functools.lru_cache(maxsize=4)
def _open(path: str, process: int, changed: int) -> Video:
    return Video(path)


def open_video(path: str) -> Video:
    """One of a few videos kept open. A forked worker gets its own, since a decoder cannot be shared."""
    return _open(path, os.getpid(), os.stat(path).st_mtime_ns)
