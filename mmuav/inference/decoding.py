"""A source's frames: a file's to its end, and a camera's for as long as it is wanted."""

import contextlib
import itertools
import threading
import time
import warnings
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from mmuav.errors import UserError
from mmuav.inference.frames import Frame, Source
from mmuav.io.decoder import Decoder, frame_rate, open_container, upright_pixels, video_errors
from mmuav.io.images import IMAGE_SUFFIXES, read_header, read_image
from mmuav.io.urls import Url
from mmuav.io.videos import Video

TIMEOUT = 5.0
NO_PICTURE = 30.0  # seconds, and so longer than any camera leaves between key frames
_BACK_OFF = (0.5, 30.0)


class Listener:
    """Hears what happens to a live source, in the thread that reads it. Override what is of interest."""

    def opened(self, stream: Any) -> None:
        """A new connection's PyAV video stream. It is valid until its connection closes, which is before `down`."""

    def packet(self, packet: Any) -> None:
        """Each compressed packet of that stream, before it is decoded. It may be kept, but not changed."""

    def up(self) -> None:
        """The connection's first frame has been decoded."""

    def down(self, error: UserError, delay: float) -> None:
        """A connection broke or could not be made. The next try is in `delay` seconds, unless this raises."""


def _decoded(source: Source, stream: Any, decoder: Decoder) -> Iterator[Frame]:
    rate, start = frame_rate(stream), None
    step = 1 / float(rate)
    index, seconds = -1, -step
    for index, decoded in decoder:
        stamp = decoded.best_effort_timestamp
        shown = index * step if stamp is None else stamp * float(stream.time_base)
        start = shown if start is None else start
        seconds = shown - start if shown - start > seconds else seconds + step  # joined recordings start again
        yield Frame(source, index, upright_pixels(decoded), seconds, rate, stream.frames)
    if decoder.unfinished and source.kind == "video":
        video = Video(str(source.address))  # which has no threads
        for ahead, number in enumerate(range(video.count - decoder.unfinished, video.count), 1):
            with contextlib.suppress(UserError):
                image = video.read(number)
                decoder.decoded += 1
                yield Frame(source, index + ahead, image, seconds + ahead * step, rate, stream.frames)


def _recording(source: Source, container: Any) -> Iterator[Frame]:
    """Every frame that decodes. What was lost is named after the last."""
    stream = container.streams.video[0]
    stream.cctx.thread_type = "AUTO"  # threads delay each frame, which only a file can afford
    decoder, held = Decoder(stream), None
    try:
        for frame in _decoded(source, stream, decoder):
            if held:
                yield held
            held = frame
    except Exception:
        yield from [held] if held else []
        raise
    if held:
        held.last = True
        yield held
    decoder.check(source.name)


def _is_download(source: Source, container: Any) -> bool:
    """A path's suffix does not tell a file on a web server from a stream, but a known length does."""
    on_web = isinstance(source.address, Url) and source.address.scheme in ("http", "https")
    still = PurePath(source.name).suffix.lower() in IMAGE_SUFFIXES
    return on_web and (container.size or 0) > 0 and (still or bool(container.duration))


def _while_alive(stream: Any, stop: threading.Event, listener: Listener) -> Iterator[Any]:
    """Also ends when data still comes but no picture does, which a time-out on the socket would never notice."""
    heard = time.monotonic()

    def is_over() -> bool:
        return stop.is_set() or time.monotonic() - heard > NO_PICTURE

    for _, decoded in Decoder(stream, listener.packet, is_over):
        yield decoded
        heard = time.monotonic()


def follow(source: Source, stop: threading.Event, listener: Listener | None = None) -> Iterator[Frame]:
    """A live source's frames, reconnecting until `stop` is set. `seconds` is the monotonic clock's, from the call."""
    listener = listener or Listener()
    count, began, delay = 0, time.monotonic(), _BACK_OFF[0]
    for connection in itertools.count(1):
        failure, first, download = UserError(f"{source.name}: the stream ended"), count, False
        try:
            with video_errors(source.name), open_container(source.address, TIMEOUT) as container:
                if download := not count and _is_download(source, container):
                    yield from _recording(source, container)
                    return
                stream = container.streams.video[0]
                listener.opened(stream)
                for decoded in _while_alive(stream, stop, listener):
                    if count == first:
                        listener.up()
                    seconds = time.monotonic() - began
                    yield Frame(
                        source, count, upright_pixels(decoded), seconds, frame_rate(stream), connection=connection
                    )
                    count, delay = count + 1, _BACK_OFF[0]
        except UserError as error:
            if download:
                raise
            failure = error
        if stop.is_set():
            return
        listener.down(failure, delay)
        if stop.wait(delay):
            return
        delay = min(2 * delay, _BACK_OFF[1])


def frames_of(source: Source) -> Iterator[Frame]:
    """An image's one frame, or a video file's."""
    if source.kind == "image":
        if read_header(str(source.address)).stack:
            warnings.warn(f"{source.name}: only the first of its pictures is read", stacklevel=1)
        yield Frame(source, 0, read_image(str(source.address)), last=True)
    else:
        with video_errors(source.name), open_container(source.address) as container:
            yield from _recording(source, container)
