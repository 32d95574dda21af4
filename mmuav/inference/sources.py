"""What the user names, as sources and frames."""

import glob
import os
import re
import threading
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from mmuav.data.formats.tree import Tree, suffix
from mmuav.errors import UserError
from mmuav.inference.feed import Feed
from mmuav.inference.frames import Frame, Source
from mmuav.inference.outputs import is_output
from mmuav.io.files import UniqueNames
from mmuav.io.images import IMAGE_SUFFIXES, as_pixels
from mmuav.io.urls import Url, looks_like_address
from mmuav.io.videos import VIDEO_SUFFIXES

_LIVE = re.compile(r"(rtsps?|rtmps?|srt|udp|https?)://|/dev/video\d+$", re.IGNORECASE)
_MEDIA = IMAGE_SUFFIXES | VIDEO_SUFFIXES
_TEXT = {".txt", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".csv", ".md", ".html", ".log", ".py", ".cache"}
_NAMED = 20  # files of one suffix


def _files_under(folder: str) -> list[str]:
    tree = Tree(Path(folder))
    for error in tree.unreadable_folders:
        warnings.warn(f"{error.filename}: {error.strerror}, so what it holds is not read", stacklevel=1)
    return tree.files()


def _in_counting_order(path: str) -> list:
    """So that frame 2 comes before frame 10."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", path))]


def _name_unread(paths: Iterable[str]) -> None:
    by_suffix = defaultdict(list)
    for path in paths:
        by_suffix[suffix(path)].append(path)
    for kind, group in by_suffix.items():
        if kind not in _MEDIA | _TEXT:
            listed = ", ".join(group[:_NAMED]) + (f" and {len(group) - _NAMED} more" if len(group) > _NAMED else "")
            warnings.warn(f"Not read, as the suffix is not a known image's or video's: {listed}", stacklevel=1)


def _media_in(name: str) -> list[str]:
    """What a folder or glob holds, less the pictures of earlier runs, unless it is those that are asked for."""
    matches = [name] if os.path.isdir(name) else glob.glob(name, recursive=True)
    paths = [path for match in matches for path in (_files_under(match) if os.path.isdir(match) else [match])]
    if not matches and looks_like_address(name):
        raise UserError(f"{Url(name).scheme}:// is not a kind of stream that can be read")
    if not is_output(name):
        outputs = set(filter(is_output, {os.path.dirname(path) for path in paths}))
        paths = [path for path in paths if os.path.dirname(path) not in outputs]
    paths = sorted(set(paths), key=_in_counting_order)
    _name_unread(paths)
    if media := [path for path in paths if suffix(path) in _MEDIA]:
        return media
    raise UserError(f"{name}: {'holds no images or videos' if matches else 'no such file or folder'}")


def expand(names: Iterable[str]) -> list[Source]:
    """Files, folders, globs, camera numbers and URLs, each once and under a name of its own."""
    sources = []
    for name in names:
        if _LIVE.match(name) or (name.isdecimal() and not os.path.exists(name)):
            sources.append(Source(name, "live"))
        else:
            paths = [name] if os.path.isfile(name) else _media_in(name)
            sources += [Source(path, "image" if suffix(path) in IMAGE_SUFFIXES else "video") for path in paths]
    cameras = UniqueNames()  # two may differ in their logins alone
    return [replace(s, name=cameras.take(s.name)) if s.kind == "live" else s for s in dict.fromkeys(sources)]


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
    if isinstance(source, np.ndarray) and (source.ndim < 3 or (source.ndim == 3 and source.shape[2] <= 4)):
        raise UserError("Tracking takes a sequence of frames, not one image")
    if not isinstance(source, str | os.PathLike | int):
        return _sequence(source, rate)
    sources = expand([str(source)])
    if all(found.kind == "image" for found in sources):
        return _sequence((frame.image for frame in _read_ahead(sources)), rate)
    return _read_ahead(sources)
