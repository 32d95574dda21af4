"""One run to a work directory."""

import itertools
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from mmuav.errors import UserError


def unused_work_dir(name: str, resume: bool) -> Path:
    """`work_dirs/NAME`, numbered once that is taken. To resume, the newest of those."""
    paths = (Path("work_dirs", name if number == 1 else f"{name}_{number}") for number in itertools.count(1))
    taken = list(itertools.takewhile(lambda path: path.exists(), paths))
    if not taken:
        return Path("work_dirs", name)
    return taken[-1] if resume else Path("work_dirs", f"{name}_{len(taken) + 1}")


def claim(work_dir: Path, resume: bool) -> BaseFileLock:
    """Lock the directory until the lock is released or the process dies."""
    work_dir.mkdir(parents=True, exist_ok=True)
    lock = FileLock(work_dir / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise UserError(f"{work_dir}: another run is training there") from None
    if not resume and any(work_dir.glob("*.pth")):
        lock.release()
        raise UserError(f"{work_dir} holds another run's checkpoints. Pass --resume to go on, or another --work-dir.")
    return lock
