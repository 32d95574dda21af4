"""What the user names, as frames."""

import glob
import os
import re
import threading
import time
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np

from mmuav.data.formats.tree import Tree
from mmuav.errors import UserError
from mmuav.io.images import IMAGE_SUFFIXES, read_image
from mmuav.io.videos import VIDEO_SUFFIXES, upright_pixels, video_errors

_LIVE = re.compile(r"(rtsps?|rtmps?|srt|udp|https?)://|/dev/video\d+$", re.IGNORECASE)
_TIMEOUT = 5.0
_BACK_OFF = (0.5, 30.0)


@dataclass(frozen=True)
class Source:
    """`kind` is image, video or live."""

    address: str
    kind: str

    @property
    def name(self) -> str:
        """The address, less a URL's user, password and query, which may hold one too."""
        scheme, separator, rest = self.address.partition("://")
        if self.kind != "live" or not separator:
            return self.address
        rest = re.sub(r"(?i)(pass(word)?|pwd)=[^&/;]*", "", rest)
        return f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}"


@dataclass
class Frame:
    """`index` counts from 0, dropped frames included. `seconds`, `rate` and `count` are a video's, or 0."""

    source: Source
    index: int
    image: np.ndarray
    seconds: float = 0.0
    rate: Fraction = Fraction(0)
    count: int = 0


def expand(names: Iterable[str], skip: Iterable[Path] = ()) -> list[Source]:
    """Files, folders, globs, camera numbers and URLs. What a folder or glob finds under `skip` is left out."""
    sources, media = [], IMAGE_SUFFIXES | VIDEO_SUFFIXES
    skipped = tuple(f"{path.resolve()}{os.sep}" for path in skip)
    for name in names:
        if name.lower().startswith("http") and "://" in name and Path(name.partition("?")[0]).suffix.lower() in media:
            raise UserError(f"{Source(name, 'live').name} is a file, not a stream. Download it first.")
        if _LIVE.match(name) or (name.isdecimal() and not os.path.exists(name)):
            sources.append(Source(f"/dev/video{name}" if name.isdecimal() else name, "live"))
            continue
        if "://" in name:
            raise UserError(f"{name.partition('://')[0]}:// is not a kind of stream that can be read")
        paths = [name]
        if not os.path.isfile(name):
            found = Tree(Path(name)).files(media) if os.path.isdir(name) else sorted(glob.glob(name, recursive=True))
            paths = [
                p for p in found if Path(p).suffix.lower() in media and not os.path.realpath(p).startswith(skipped)
            ]
        if not paths:
            raise UserError(
                f"{name}: {'holds no images or videos' if os.path.isdir(name) else 'no such file or folder'}"
            )
        sources += [Source(path, "image" if Path(path).suffix.lower() in IMAGE_SUFFIXES else "video") for path in paths]
    return list(dict.fromkeys(sources))


def _decode(source: Source, first: int = 0) -> Iterator[Frame]:
    import av

    live = source.kind == "live"
    options = dict(rtsp_transport="tcp") if live else dict(protocol_whitelist="file")
    address = source.address if live else os.path.abspath(source.address)  # a colon in a name is no protocol
    with video_errors(source.name), av.open(address, options=options, timeout=_TIMEOUT if live else None) as container:
        stream = container.streams.video[0]
        if not live:
            stream.thread_type = "AUTO"  # threads delay each frame, which only a file can afford
        rate, start = Fraction(stream.average_rate or stream.guessed_rate or 30), None
        for index, frame in enumerate(container.decode(stream), first):
            seconds = index / float(rate) if frame.time is None else frame.time
            start = seconds if start is None else start
            yield Frame(source, index, upright_pixels(frame), seconds - start, rate, stream.frames)


def _follow(source: Source, stop: threading.Event) -> Iterator[Frame]:
    """Reconnects for as long as it takes, once the source has worked. Time is the wall clock's."""
    count, began, delay = 0, time.monotonic(), _BACK_OFF[0]
    while not stop.is_set():
        cause = f"{source.name}: the stream ended"
        try:
            for frame in _decode(source, count):
                count, delay, frame.seconds = count + 1, _BACK_OFF[0], time.monotonic() - began
                yield frame
        except UserError as error:
            cause = str(error)
        if not count:
            raise UserError(cause)
        warnings.warn(f"{cause}. Reconnecting in {delay:g} s, after frame {count}.", stacklevel=1)
        stop.wait(delay)
        delay = min(2 * delay, _BACK_OFF[1])


def frames_of(source: Source, stop: threading.Event) -> Iterator[Frame]:
    if source.kind == "image":
        yield Frame(source, 0, read_image(source.address))
    else:
        yield from _follow(source, stop) if source.kind == "live" else _decode(source)
