"""A dataset's files, listed once, and the split that a path belongs to."""

import functools
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from mmuav.errors import UserError
from mmuav.io.ownership import LEDGER, Ledger

MAX_FILES = 5_000_000
_STRAY_FOLDERS = {"__macosx", "@eadir", "$recycle.bin", "__pycache__", "vis_data"}  # the last has a run's logs
_SPLIT = re.compile(
    r"(?<![a-z])(?:(?P<train>train(?:ing|val)?)|(?P<val>val(?:id|idate|idation)?|eval(?:uation)?)"
    r"|(?P<test>test(?:ing)?))(?:set)?(?![a-z])"
)


def split_named(name: str) -> str | None:
    """train, val or test, from a name such as `valid`, `instances_val2017` or `VisDrone2019-DET-test-dev`."""
    matches = list(_SPLIT.finditer(name.lower()))
    return matches[-1].lastgroup if matches else None


def stem(path: str) -> str:
    name = path.rpartition(os.sep)[2]
    return name.rpartition(".")[0] or name


def suffix(path: str) -> str:
    _, dot, ending = path.rpartition(".")
    return dot + ending.lower() if dot and os.sep not in ending else ""


def name_key(name: str) -> str:
    """Names match whatever their letter case, and however the system that wrote them composes accents."""
    return unicodedata.normalize("NFC", name).strip().casefold()


def is_hidden(name: str) -> bool:
    return name.startswith((".", "~$"))


class _Listing(NamedTuple):
    by_suffix: dict[str, list[str]]
    folders: set[str]
    errors: list[OSError]


class Tree:
    """Every file under `root`, less what operating systems and editors leave, and our own results in its subfolders.

    `description` is the file that was given in place of a folder. `tops` are folders to list in place of the root.
    Paths are plain strings, for speed.
    """

    def __init__(self, root: Path, description: Path | None = None, tops: Iterable[str] | None = None) -> None:
        self.root = str(root)
        self.description = description
        self._tops = [self.root] if tops is None else sorted(tops)
        self._splits: dict[str, str | None] = {}
        self._stems: dict[frozenset[str], dict[str, list[str]]] = {}

    @functools.cached_property
    def _listing(self) -> _Listing:
        listing, count = _Listing(defaultdict(list), set(), []), 0
        for top in (top for top in self._tops if top not in listing.folders):
            for folder, subfolders, names in os.walk(top, onerror=listing.errors.append, followlinks=True):
                listing.folders.add(folder)
                subfolders[:] = [name for name in subfolders if _is_data(folder, name)]
                results = Ledger(Path(folder)).names() if folder != top and LEDGER in names else ()
                for name in sorted(names):  # in runs, which makes each later sort quick
                    if not (is_hidden(name) or name in results):
                        listing.by_suffix[suffix(name)].append(folder + os.sep + name)
                if (count := count + len(names)) > MAX_FILES:
                    raise UserError(f"{top} holds more than the limit of {MAX_FILES:,} files")
        return listing

    @property
    def folders(self) -> set[str]:
        return self._listing.folders

    @property
    def unreadable_folders(self) -> list[OSError]:
        return self._listing.errors

    def files(self, suffixes: Iterable[str] | None = None) -> list[str]:
        """Those with one of the lower-case `suffixes`, or all."""
        by_suffix = self._listing.by_suffix
        return sorted(path for key in (by_suffix if suffixes is None else suffixes) for path in by_suffix.get(key, ()))

    def folder_split(self, folder: str) -> str | None:
        """By the innermost folder, up to the root, that is named for a split."""
        if folder not in self._splits:
            names = os.path.relpath(folder, self.root).split(os.sep)[::-1]
            self._splits[folder] = next(filter(None, map(split_named, names)), None)
        return self._splits[folder]

    def split_of(self, path: str) -> str:
        """What no folder gives to a split is for training."""
        return self.folder_split(os.path.dirname(path)) or "train"

    def by_stem(self, suffixes: Iterable[str]) -> dict[str, list[str]]:
        """Files by the `name_key` of their stems."""
        if (wanted := frozenset(suffixes)) not in self._stems:
            index = self._stems[wanted] = {}
            for path in self.files(wanted):
                index.setdefault(name_key(stem(path)), []).append(path)
        return self._stems[wanted]


def _is_data(folder: str, name: str) -> bool:
    path = os.path.join(folder, name)
    loops = os.path.islink(path) and Path(folder).resolve().is_relative_to(os.path.realpath(path))
    return not (name.startswith(".") or name.lower() in _STRAY_FOLDERS or loops)
