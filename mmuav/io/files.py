"""Writing files so that a crash or a full disk leaves the old one whole."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from mmuav.errors import UserError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose bytes take the place of `path` only once they are all on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as stream:
        stream.write(text.encode(errors="backslashreplace"))


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A folder that appears at `path` only once it is complete. `path` must be absent or empty."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise UserError(f"{path} exists. Choose a new folder.")
    path.absolute().parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial", dir=path.absolute().parent) as holder:
        (partial := Path(holder, "new")).mkdir()
        yield partial
        partial.replace(path)


class UniqueNames:
    """File stems that differ even where the file system ignores letter case."""

    def __init__(self, taken: set[str] | None = None) -> None:
        self._counts = dict.fromkeys(taken or (), 1)

    def take(self, stem: str, remember: bool = True) -> str:
        name, key = stem, stem.casefold()
        while name.casefold() in self._counts:
            self._counts[key] += 1
            name = f"{stem}_{self._counts[key]}"
        if remember:
            self._counts[name.casefold()] = 1
        return name
