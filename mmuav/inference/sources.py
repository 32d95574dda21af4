"""What the user names, as sources and frames."""

import glob
import os
import re
import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from mmuav.data.formats.tree import Tree
from mmuav.errors import UserError
from mmuav.inference.feed import Feed
from mmuav.inference.frames import Frame, Source
from mmuav.io.images import IMAGE_SUFFIXES, as_pixels
from mmuav.io.urls import Url, looks_like_address
from mmuav.io.videos import VIDEO_SUFFIXES

_LIVE = re.compile(r"(rtsps?|rtmps?|srt|udp|https?)://|/dev/video\d+$", re.IGNORECASE)


def expand(names: Iterable[str], skip: Iterable[Path] = ()) -> list[Source]:
    """Files, folders, globs, camera numbers and URLs. What a folder or glob finds under `skip` is left out."""
    sources, media = [], IMAGE_SUFFIXES | VIDEO_SUFFIXES
    skipped = tuple(f"{path.resolve()}{os.sep}" for path in skip)
    for name in names:
        if _LIVE.match(name) or (name.isdecimal() and not os.path.exists(name)):
            sources.append(Source(name, "live"))
            continue
        paths = [name]
        if not os.path.isfile(name):
            found = Tree(Path(name)).files(media) if os.path.isdir(name) else sorted(glob.glob(name, recursive=True))
            paths = [
                p for p in found if Path(p).suffix.lower() in media and not os.path.realpath(p).startswith(skipped)
            ]
        if not paths and looks_like_address(name):
            raise UserError(f"{Url(name).scheme}:// is not a kind of stream that can be read")
        if not paths:
            raise UserError(
                f"{name}: {'holds no images or videos' if os.path.isdir(name) else 'no such file or folder'}"
            )
        sources += [Source(path, "image" if Path(path).suffix.lower() in IMAGE_SUFFIXES else "video") for path in paths]
    return list(dict.fromkeys(sources))


def _read_ahead(sources: list[Source]) -> Iterator[Frame]:
    """What fails is raised once the rest has been read."""
    feed, failures = Feed(sources, threading.Event()), []
    try:
        for item in feed:
            if isinstance(item, Frame):
                yield item
            elif isinstance(item, UserError):
                failures.append(str(item))
    finally:
        feed.close()
    if failures:
        raise UserError("\n".join(failures))


def _sequence(items: Iterable[Any], rate: float) -> Iterator[Frame]:
    source = Source("frames", "video")
    for index, item in enumerate(items):
        if isinstance(item, Frame):
            yield replace(item, image=as_pixels(item.image))
        else:
            yield Frame(source, index, as_pixels(item), index / rate, Fraction(rate))


def frames_from(source: Any, rate: float) -> Iterator[Frame]:
    """The frames of anything that `Detector.track` takes. Images follow each other at `rate` a second."""
    if isinstance(source, Url | Source):
        return _read_ahead([Source(source, "live") if isinstance(source, Url) else source])
    if not isinstance(source, str | os.PathLike | int):
        return _sequence(source, rate)
    sources = expand([str(source)])
    if all(found.kind == "image" for found in sources):
        return _sequence((frame.image for frame in _read_ahead(sources)), rate)
    return _read_ahead(sources)
