"""A video's packets as pixels, past whatever damage they have."""

import heapq
import os
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from mmuav.errors import UserError
from mmuav.io.images import MAX_PIXELS, as_pixels
from mmuav.io.urls import Url

_MOST_HELD = 32  # frames in a decoder at once
_SLACK = 0.5  # seconds by which a whole file may fall short of the length that it declares


class LoginRefused(UserError):
    """Trying again is unlikely to help."""


@contextmanager
def video_errors(name: str) -> Iterator[None]:
    """FFmpeg's own message may hold a password, so only its cause is kept."""
    from av import EOFError, ExitError, FFmpegError, HTTPForbiddenError, HTTPUnauthorizedError, InvalidDataError

    try:
        yield
    except (HTTPUnauthorizedError, HTTPForbiddenError) as error:
        raise LoginRefused(f"{name}: {error.strerror}") from None
    except ExitError:
        raise UserError(f"{name}: sent nothing in time") from None
    except InvalidDataError, EOFError:
        raise UserError(f"{name}: not a video, or damaged or cut short") from None
    except FFmpegError as error:
        raise UserError(f"{name}: {error.strerror}") from None
    except IndexError:
        raise UserError(f"{name}: holds no video") from None


def open_container(address: str | Url, timeout: float | None = None) -> Any:
    """A file, device or stream. Use it inside `video_errors`."""
    import av

    if isinstance(address, Url):
        return av.open(address.reveal(), options=dict(rtsp_transport="tcp"), timeout=timeout)
    container = av.open(Path(os.path.abspath(address)), options=dict(protocol_whitelist="file"), timeout=timeout)
    # FFmpeg would draw a text file as a video, and give one tile of a HEIC photo as the whole.
    if container.format.name == "tty" or "mif1" in container.metadata.get("compatible_brands", ""):
        raise UserError(f"{address}: not a kind of image or video that can be read")
    return container


def frame_rate(stream: Any) -> Fraction:
    rate = stream.average_rate or stream.guessed_rate or 30
    return Fraction(rate.numerator, rate.denominator)


def upright_pixels(frame: Any) -> np.ndarray:
    """A decoded frame as 8-bit BGR, turned as a player would show it."""
    if frame.width * frame.height > MAX_PIXELS:
        raise UserError(f"A frame of {frame.width}x{frame.height} is more than the limit of {MAX_PIXELS:,} pixels")
    components = frame.format.components
    bits, grey = components[0].bits, len(components) < 3
    if grey and bits > 8:
        layout = frame.format.name if frame.format.name.startswith("grayf32") else "gray16le"
    else:
        layout = "bgr48le" if bits >= 16 else "bgr24"  # 10 and 12 bits of colour are always a picture
    # Threads would be started anew for each frame.
    return as_pixels(np.rot90(frame.to_ndarray(format=layout, threads=1), round(frame.rotation / 90)))


class Decoder:
    """Yields a stream's frames with their numbers. A frame that cannot be decoded keeps its number."""

    def __init__(
        self, stream: Any, on_packet: Callable[[Any], None] | None = None, stop: Callable[[], bool] = lambda: False
    ) -> None:
        self._stream, self._on_packet, self._stop = stream, on_packet, stop
        self._next = 0
        self._timed = stream.container.format.name not in ("avi", "h264", "hevc")  # these store no order of display
        self._pending: list[int] = []  # a heap of the times of packets whose frames have not come yet
        self._skipped: deque[int] = deque(maxlen=1000)
        self.decoded = self._packets = self._errors = self._patched = 0
        self._end = 0.0  # seconds, of any stream
        self._ends_badly = self._interlaced = False

    def packets(self) -> Iterator[Any]:
        from av import InvalidDataError  # by name, as a module is empty when Python's exit closes this generator

        try:
            for packet in self._stream.container.demux():
                if self._stop():
                    return
                if not packet.size:
                    continue
                if (time := packet.dts if packet.pts is None else packet.pts) is not None:
                    self._end = max(self._end, (time + (packet.duration or 0)) * float(packet.time_base))
                if packet.stream_index == self._stream.index:
                    yield packet
        except InvalidDataError:
            self._ends_badly = True

    def _decode(self, packet: Any) -> Iterator[tuple[int, Any]]:
        import av

        try:
            frames = self._stream.decode(packet)
        except av.FFmpegError:
            self._errors += 1
            self._next += not self._timed
            return
        for frame in frames:
            self._interlaced |= frame.interlaced_frame
            # An error comes out of order, so it is the frames' times that show where the gap is.
            gaps = self._errors and self._timed and not self._interlaced
            if gaps and frame.pts in self._skipped:  # held back past its turn, as when a key frame is lost
                continue
            while self._pending and frame.pts is not None and self._pending[0] <= frame.pts:
                if (time := heapq.heappop(self._pending)) < frame.pts and gaps:
                    self._skipped.append(time)
                    self._next += 1
            self.decoded += 1
            self._patched += frame.is_corrupt
            self._next += 1
            yield self._next - 1, frame

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        partial = False
        for packet in self.packets():
            if self._on_packet:
                self._on_packet(packet)
            if not packet.is_discard:
                self._packets += 1
                if packet.pts is not None and len(self._pending) < 1000:
                    heapq.heappush(self._pending, packet.pts)
            partial = packet.is_corrupt
            yield from self._decode(packet)
        self._ends_badly |= partial
        yield from self._decode(None)

    @property
    def unfinished(self) -> int:
        """At the end, how many last frames never came. An error loses all that a decoder's threads still hold."""
        missing = 0 if self._interlaced else max(self._packets - self._next, 0)
        return min(missing, len(self._pending)) if self._timed else min(missing, _MOST_HELD)

    def _is_cut_short(self) -> bool:
        stream, container = self._stream, self._stream.container
        if "mp4" in container.format.name:
            entries = stream.index_entries
            return bool(len(entries) and container.size and entries[len(entries) - 1].pos >= container.size)
        if container.format.name == "mpegts":  # it declares no length, but its packets have one size
            return bool(container.size) and all(container.size % size for size in (188, 192, 204))
        if container.format.name == "avi":
            declared = float(stream.frames * stream.time_base)
        else:
            declared = (container.duration or 0) / 1e6 if container.duration_estimation_method == "stream" else 0
        return self._end < declared - _SLACK

    def check(self, name: str) -> None:
        """Once a file has been read, name what was lost: as a warning, or as an error if its end is missing."""
        # An interlaced frame may take two packets.
        lost = self._errors if self._interlaced else self._packets - self.decoded
        if self._ends_badly or self._is_cut_short():
            raise UserError(f"{name}: the video is cut short, after {self.decoded} frames")
        if not self.decoded:
            raise UserError(f"{name}: no frame can be decoded")
        if lost > 0 or self._patched:
            counts = f"{max(lost, 0)} could not be decoded and {self._patched} only in part"
            warnings.warn(f"{name}: damaged or cut short. {self.decoded} frames were read; {counts}", stacklevel=1)
