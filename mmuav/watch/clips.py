"""Clips made of the camera's own packets."""

import io
import logging
import threading
from collections import deque
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av

from mmuav.watch.timeline import Stamped

log = logging.getLogger(__name__)
_MOST_BYTES = 64e6  # held for one camera
# In fragments, so that a killed process leaves a playable file. Closing turns it into a plain MP4, which seeks well.
_MP4 = dict(movflags="hybrid_fragmented+delay_moov", frag_duration="1000000", flush_packets="1")


@dataclass
class _Clip:
    path: Path
    container: Any
    start: int
    last_second: float


class Recorder:
    """Holds one connection's latest packets, from a keyframe at least `before` seconds back.

    It keeps its own description of the `stream`, so clips can start and end after the connection has closed.
    """

    def __init__(self, stream: Any, time_base: Fraction, before: float, longest: float) -> None:
        self._decoder = stream.cctx
        self._time_base = time_base
        self._before = before
        self._longest = longest
        self._lock = threading.Lock()
        self._groups: deque[list[Stamped]] = deque()  # each starts with a keyframe
        self._bytes = 0
        self._clips: dict[Path, _Clip] = {}
        try:
            self._template = av.open(io.BytesIO(), "w", "mp4").add_stream_from_template(stream, opaque=True)
        except ValueError:  # MP4 cannot hold it, as with a webcam's raw frames
            self._template = None

    def add(self, stamped: Stamped) -> None:
        if self._template is None:
            return
        with self._lock:
            groups = self._groups
            if stamped.packet.is_keyframe:
                groups.append([])
            if groups:
                groups[-1].append(stamped)
                self._bytes += stamped.packet.size
            oldest_needed = stamped.seconds - self._before
            while self._bytes > _MOST_BYTES or (len(groups) > 1 and groups[1][0].seconds <= oldest_needed):
                self._bytes -= sum(held.packet.size for held in groups.popleft())
            for clip in list(self._clips.values()):
                self._write(clip, [stamped])

    def start(self, path: Path) -> bool:
        """Whether a clip could be begun."""
        with self._lock:
            held = [stamped for group in self._groups for stamped in group]
            if not held:
                return False
            try:
                path.parent.mkdir(exist_ok=True)
                container = av.open(str(path.absolute()), "w", "mp4", options=_MP4)
            except (OSError, av.FFmpegError) as error:
                log.error("%s: %s", path, error.strerror)
                return False
            stream = container.add_stream_from_template(self._template, opaque=True)
            stream.cctx.width, stream.cctx.height = self._decoder.width, self._decoder.height  # known since a keyframe
            stream.time_base = self._time_base
            if self._decoder.name == "hevc":
                stream.cctx.codec_tag = "hvc1"  # Apple's players take no other
            self._clips[path] = _Clip(path, container, held[0].dts, held[-1].seconds + self._longest)
            self._write(self._clips[path], held)
            return path in self._clips

    def stop(self, path: Path) -> None:
        with self._lock:
            self._close(path)

    def _write(self, clip: _Clip, packets: list[Stamped]) -> None:
        try:
            for stamped in packets:
                copy = av.Packet(bytes(stamped.packet))
                copy.stream = clip.container.streams.video[0]
                copy.time_base = self._time_base
                copy.dts, copy.pts = stamped.dts - clip.start, stamped.pts - clip.start
                copy.duration = stamped.duration
                copy.is_keyframe = stamped.packet.is_keyframe
                clip.container.mux(copy)
            if packets[-1].seconds < clip.last_second:
                return
        except (OSError, av.FFmpegError) as error:
            log.error("%s: %s", clip.path, error.strerror)
        self._close(clip.path)

    def _close(self, path: Path) -> None:
        try:
            if clip := self._clips.pop(path, None):
                clip.container.close()
        except (OSError, av.FFmpegError) as error:
            log.error("%s: %s", path, error.strerror)
