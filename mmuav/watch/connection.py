"""A camera's packets, read as they come and decoded only when the detector is ready for a frame."""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any

import av

from mmuav.errors import UserError
from mmuav.inference.frames import Frame, Source
from mmuav.io.decoder import open_container, upright_pixels, video_errors
from mmuav.watch.clips import Recorder
from mmuav.watch.site import Timers
from mmuav.watch.timeline import Stamped, Timeline

_BEHIND = 8  # packets waiting, past which a keyframe takes their place
_MOST_WAITING = 2000
_UNTIMED = ("mpjpeg", "mjpeg", "jpeg_pipe", "h264", "hevc")  # FFmpeg makes up their times, at 25 frames/s
_MOST_WITHOUT_FRAME = 1000  # packets; more than lie between any camera's keyframes


class Connection:
    """One thread adds packets and another takes frames.

    Reading never waits for decoding. So a busy machine skips frames, and no backlog grows in the network's buffers.
    """

    def __init__(self, source: Source, stream: Any, timers: Timers) -> None:
        if stream.cctx is None:
            raise UserError("its video cannot be decoded")
        rate = float(stream.guessed_rate or stream.average_rate or 0)
        self.rate = rate if 0 < rate <= 240 else 25
        untimed = source.kind == "live" and stream.container.format.name in _UNTIMED
        self._timeline = Timeline(None if untimed else stream.time_base, self.rate)
        self.recorder = Recorder(stream, self._timeline.time_base, timers.before, timers.longest_clip)
        self.ended: str | None = None  # the cause
        self._source = source
        self._decoder = stream.cctx
        self._decoder.thread_count = 1
        self._changed = threading.Condition()
        self._waiting: list[Stamped] = []
        self._skipped = False
        self._received = 0
        self._without_frame = 0

    def add(self, packet: Any) -> None:
        stamped = self._timeline.stamp(packet, time.monotonic())
        self.recorder.add(stamped)
        with self._changed:
            if len(self._waiting) > (_BEHIND if packet.is_keyframe else _MOST_WAITING):
                self._waiting, self._skipped = [], True
            self._waiting.append(stamped)
            self._received += 1
            self._changed.notify()

    def end(self, cause: str) -> str:
        """Gives the first cause that was named."""
        with self._changed:
            self.ended = self.ended or cause
            self._changed.notify()
            return self.ended

    def wait(self) -> bool:
        """For packets. False once there will be no more."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self.ended)
            return bool(self._waiting)

    def next_frame(self) -> tuple[Frame, float] | None:
        """The newest, with the monotonic time at which it arrived. Only this frame is converted to BGR.

        After a skip it is the keyframe itself: reaching the newest would take most of an overloaded machine's time.
        """
        with self._changed:
            packets, skipped, received = deque(self._waiting), self._skipped, self._received
            self._waiting, self._skipped = [], False
        if skipped:
            self._decoder.flush_buffers()
        decoded = None
        while packets and not (skipped and decoded):
            last = packets.popleft()
            with contextlib.suppress(av.FFmpegError):  # a damaged packet, or one whose keyframe was missed
                decoded = (self._decoder.decode(last.packet) or [decoded])[-1]
            self._without_frame = 0 if decoded else self._without_frame + 1
        with self._changed:
            if not self._skipped:
                self._waiting[:0] = packets
        if self._without_frame > _MOST_WITHOUT_FRAME:
            raise UserError("its video cannot be decoded")
        if not decoded:
            return None
        index, rate = received - len(packets) - 1, Fraction(self.rate).limit_denominator(1001)
        return Frame(self._source, index, upright_pixels(decoded), last.seconds, rate), last.arrived


def _video_packets(container: Any, silence: float) -> Iterator[Any]:
    """PyAV's time-out covers one read of any stream. Sound would renew it, and so would a parser's last packet."""
    video, last_video = container.streams.video[0], time.monotonic()
    for packet in container.demux():
        if time.monotonic() - last_video >= silence:
            raise UserError(f"no video for {silence:g} s")
        if packet.size and packet.stream_index == video.index:
            yield packet
            last_video = time.monotonic()


def _at_own_pace(packets: Iterator[Any], stop: threading.Event) -> Iterator[Any]:
    origin = None
    for packet in packets:
        if packet.dts is not None:
            seconds = packet.dts * float(packet.time_base)
            origin = time.monotonic() - seconds if origin is None else origin
            stop.wait(origin + seconds - time.monotonic())
        yield packet


def read_camera(
    source: Source, timers: Timers, stop: threading.Event, opened: Callable[[Connection], None], received: Callable
) -> str:
    """Feed one `Connection` until it ends, and give the cause. A video file plays as a camera would send it."""
    connection, cause, began = None, "the stream ended", time.monotonic()
    try:
        with video_errors(str(source.address)), open_container(source.address, timers.silence) as container:
            connection = Connection(source, container.streams.video[0], timers)
            opened(connection)
            packets = _video_packets(container, timers.silence)
            for packet in _at_own_pace(packets, stop) if source.kind == "video" else packets:
                if stop.is_set() or connection.ended:
                    break
                connection.add(packet)
                received()
    except UserError as error:
        timed_out = not connection and time.monotonic() - began >= timers.silence  # which RTSP calls invalid data
        cause = f"{source.address}: no answer within {timers.silence:g} s" if timed_out else str(error)
    except Exception as error:  # whatever one camera sends, the others go on. Its text may quote the address
        cause = type(error).__name__
    return connection.end(cause) if connection else cause
