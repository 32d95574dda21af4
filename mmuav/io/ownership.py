"""We never replace a file that we did not write, nor lose a record that we did."""

import hashlib
import itertools
import os
import re
import warnings
from collections.abc import Iterable
from pathlib import Path

from mmuav.errors import UserError
from mmuav.io.files import replacing
from mmuav.io.images import IMAGE_SUFFIXES

LEDGER = ".mmuav-written"
_SIGNATURE = b"Written by mmuav"
_IMAGE_FOLDER = re.compile(r"(jpeg)?images?|imgs?|frames|videos", re.IGNORECASE)
_LABELS = re.compile(r"(labels?|annotations?|xmls?|.*coco.*|instances.*)(\.json|\.xml)|labels?|annotations?|xmls?")


def claim_folder(folder: Path, record: str, others: Iterable[str]) -> Path:
    """`folder`, or else its first `run2`, `run3`... that has none of these names. `record` is created there, empty."""
    others = list(others)
    for number in itertools.count(1):
        place = folder / f"run{number}" if number > 1 else folder
        if any(os.path.lexists(place / name) for name in others) or (number > 1 and os.path.lexists(place)):
            continue
        place.mkdir(parents=True, exist_ok=True)
        try:
            (place / record).touch(exist_ok=False)  # of two runs at once, one wins
        except FileExistsError:
            continue
        break
    return place


def refuse_foreign(path: Path, signature: bytes = _SIGNATURE) -> None:
    """For a file that the user named: it may be replaced only if it holds what only ours do."""
    if os.path.lexists(path) and not (path.is_file() and signature in path.read_bytes()):
        raise UserError(
            f"{path} exists, and is not an earlier result of this command. Move it, or choose another name."
        )


def write_signed_jpeg(path: Path, picture: bytes) -> None:
    refuse_foreign(path)
    with replacing(path) as stream:
        stream.write(picture + _SIGNATURE)  # decoders stop at the picture's end


class Ledger:
    """For results with fixed names. Lists the digest of each file written, so an edit makes it the user's."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / LEDGER

    @staticmethod
    def _line(path: Path, content: bytes) -> str:
        return f"{hashlib.sha256(content).hexdigest()}  {path.name}\n"

    def _owns(self, path: Path) -> bool:
        return path.is_file() and self.path.exists() and self._line(path, path.read_bytes()) in self.path.read_text()

    def names(self) -> set[str]:
        """Of the files that are still as they were written."""
        lines = set(self.path.read_text().splitlines(keepends=True))
        listed = {self.folder / line.rstrip("\n").partition("  ")[2] for line in lines}
        return {path.name for path in listed if path.is_file() and self._line(path, path.read_bytes()) in lines}

    def enter(self, path: Path, content: bytes) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.path.open("a") as stream:
            stream.write(self._line(path, content))

    def write(self, name: str, content: bytes) -> Path:
        """Under `name`, or with a number if a file of the user's has that name."""
        path = wanted = self.folder / name
        numbers = itertools.count(2)
        while os.path.lexists(path) and not self._owns(path):
            path = wanted.with_stem(f"{wanted.stem}_{next(numbers)}")
        if path != wanted:
            warnings.warn(f"{wanted} is not as mmuav wrote it, so it is kept. Wrote {path.name}.", stacklevel=1)
        self.enter(path, content)  # first, so that no kill leaves a file of ours unlisted
        with replacing(path) as stream:
            stream.write(content)
        return path


def _names(folder: Path) -> set[str]:
    try:
        return {name.lower() for name in os.listdir(folder)}
    except OSError:
        return set()


def _holds_labelled_images(folder: Path) -> bool:
    names, beside = _names(folder), _names(folder.parent)
    if _IMAGE_FOLDER.fullmatch(folder.name) and ("data.yaml" in beside or any(map(_LABELS.fullmatch, beside))):
        return True
    stems = [stem for stem, suffix in map(os.path.splitext, names) if suffix in IMAGE_SUFFIXES]
    if not stems or LEDGER in names:
        return False
    if re.match(r"train|val|test|data$", folder.name.lower()) and {"annotations", "labels.json"} & beside:
        return True
    labelled = sum(f"{stem}.txt" in names or f"{stem}.xml" in names for stem in stems)
    return labelled > max(len(stems) / 2, 1) or "_annotations.coco.json" in names


def refuse_inside_dataset(out: Path) -> None:
    """Pictures written among a dataset's images would be trained on, as background."""
    for folder in (out.resolve(), *out.resolve().parents):
        if _holds_labelled_images(folder):
            raise UserError(f"{out} is inside a dataset's images, {folder}. Choose a place outside them.")
