"""Writing files so that a crash or a full disk leaves the old one whole."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from mmuav.errors import UserError

_SCRATCH = ".partial"


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[BinaryIO]:
    """A stream whose bytes take the place of `path` only once they are all written, and if `durable`, on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as stream:
            yield stream
            if durable:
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


class GrowingFile:
    """Text that is valid after each `append`, which is one system call. `ending` always stays last."""

    def __init__(self, path: Path, beginning: str = "", ending: str = "") -> None:
        self._path, self._ending, self._length = path, ending.encode(), 0
        self._stream = path.open("wb", buffering=0)
        self.append(beginning)

    def append(self, text: str) -> None:
        data = text.encode()
        rest = data + self._ending
        try:
            self._stream.seek(self._length)
            while rest:
                rest = rest[self._stream.write(rest) :]
        except OSError as error:  # a full disk may have taken a part
            self._stream.truncate(self._length)
            os.pwrite(self._stream.fileno(), self._ending, self._length)
            raise OSError(error.errno, error.strerror, str(self._path)) from error
        self._length += len(data)

    def close(self) -> None:
        self._stream.close()


def contents(folder: Path) -> set[str]:
    """The names in a folder, less what a new file system and a killed run leave there."""
    return {name for name in os.listdir(folder) if name != "lost+found" and not name.startswith(_SCRATCH)}


@contextmanager
def scratch_for(path: Path) -> Iterator[Path]:
    """A temporary folder from which files can be renamed to `path`, or into it: it may be a mount point."""
    home = path if path.is_dir() else path.absolute().parent
    home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=home) as scratch:
        yield Path(scratch)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A folder whose files appear at `path` only once they are complete. `path` must be absent or empty."""

    def check() -> None:
        if os.path.lexists(path) and (not path.is_dir() or contents(path)):
            raise UserError(f"{path} exists. Choose a new folder.")

    check()
    with scratch_for(path) as scratch:
        (partial := scratch / "new").mkdir()
        yield partial
        check()
        if path.is_dir():
            for entry in list(partial.iterdir()):
                entry.rename(path / entry.name)
        else:
            partial.rename(path)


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
