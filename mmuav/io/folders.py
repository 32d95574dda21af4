"""The files under a folder."""

import os
import warnings
from collections.abc import Iterator
from pathlib import Path

from mmuav.errors import UserError

MAX_FILES = 5_000_000
_STRAY_FOLDERS = {"__macosx", "@eadir", "$recycle.bin", "__pycache__"}


def _loops(folder: str, name: str, real: Path) -> bool:
    path = os.path.join(folder, name)
    return os.path.islink(path) and real.is_relative_to(os.path.realpath(path))


def _name_unlisted(error: OSError) -> None:
    warnings.warn(f"{error.filename}: {error.strerror}, so what it holds is left out", stacklevel=1)


def files_under(root: str) -> Iterator[str]:
    """Every file, through links, less what operating systems and editors leave. Plain strings, for speed."""
    count = 0
    for folder, subfolders, names in os.walk(str(Path(root)), onerror=_name_unlisted, followlinks=True):
        real = Path(folder).resolve()
        subfolders[:] = sorted(
            name
            for name in subfolders
            if not (name.startswith(".") or name.lower() in _STRAY_FOLDERS or _loops(folder, name, real))
        )
        if (count := count + len(names)) > MAX_FILES:
            raise UserError(f"{root} holds more than the limit of {MAX_FILES:,} files")
        yield from (folder + os.sep + name for name in sorted(names) if not name.startswith((".", "~$")))
