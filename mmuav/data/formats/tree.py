"""A dataset's files, listed once, and the split that a path belongs to."""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from mmuav.errors import UserError

MAX_FILES = 5_000_000
_STRAY_FOLDERS = {"__macosx", "@eadir", "$recycle.bin", "__pycache__"}
_SPLIT = re.compile(
    r"(?<![a-z])(?:(?P<train>train(?:ing|val)?)|(?P<val>val(?:id|idation)?)|(?P<test>test(?:ing)?))(?![a-z])"
)


def split_named(name: str) -> str | None:
    """train, val or test, from a name such as `valid`, `instances_val2017` or `VisDrone2019-DET-test-dev`."""
    matches = list(_SPLIT.finditer(name.lower()))
    return matches[-1].lastgroup if matches else None


def stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


class Tree:
    """Every file under `root`, less what operating systems and editors leave. Paths are plain strings, for speed."""

    def __init__(self, root: Path, description: Path | None = None) -> None:
        self.root, self.description = str(root), description
        self._splits: dict[str, str | None] = {}

    @functools.cached_property
    def _by_suffix(self) -> dict[str, list[str]]:
        root, by_suffix, count = self.root, defaultdict(list), 0
        for folder, subfolders, names in os.walk(root, followlinks=True):
            real = Path(folder).resolve()
            subfolders[:] = sorted(
                name
                for name in subfolders
                if not (name.startswith(".") or name.lower() in _STRAY_FOLDERS or _loops(folder, name, real))
            )
            for name in sorted(names):
                if not name.startswith((".", "~$")):
                    by_suffix[name[name.rfind(".") :].lower()].append(folder + os.sep + name)
            if (count := count + len(names)) > MAX_FILES:
                raise UserError(f"{root} holds more than the limit of {MAX_FILES:,} files")
        return by_suffix

    def files(self, suffixes: Iterable[str]) -> list[str]:
        return sorted(path for suffix in suffixes for path in self._by_suffix.get(suffix, ()))

    def split_of(self, path: str) -> str:
        """By the innermost folder, up to the root, that is named for a split. Anything else is for training."""
        folder = os.path.dirname(path)
        if folder not in self._splits:
            names = Path(os.path.relpath(folder, self.root)).parts[::-1]
            self._splits[folder] = next(filter(None, map(split_named, names)), None)
        return self._splits[folder] or "train"

    def by_stem(self, suffixes: Iterable[str]) -> dict[str, list[str]]:
        index = defaultdict(list)
        for path in self.files(suffixes):
            index[stem(path).casefold()].append(path)
        return dict(index)


def _loops(folder: str, name: str, real: Path) -> bool:
    path = os.path.join(folder, name)
    return os.path.islink(path) and real.is_relative_to(os.path.realpath(path))


def nearest(candidates: list[str], label_file: str, hint: str = "") -> str | None:
    """Of files with one name, the one whose folders are most like the label file's and those in `hint`."""
    if len(candidates) < 2:
        return candidates[0] if candidates else None

    def folders(path: str) -> set[str]:
        return {split_named(part) or part.casefold() for part in re.split(r"[\\/]", path)[:-1]}

    wanted = folders(label_file) | folders(hint)
    ranked = sorted(
        ((len(wanted & folders(path)), len(os.path.commonpath([path, label_file])), path) for path in candidates),
        reverse=True,
    )
    if ranked[0][:2] == ranked[1][:2]:
        raise UserError(f"{label_file}: its labels could be for {ranked[0][2]} or {ranked[1][2]}; remove one")
    return ranked[0][2]
