"""One run to a work directory."""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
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


@contextmanager
def claimed_by_first_rank(work_dir: Path, resume: bool) -> Iterator[None]:
    """If it cannot have the directory, every rank stops, not only that one."""
    from mmengine import dist

    with ExitStack() as stack:
        refusal = [""]
        try:
            if dist.is_main_process():
                stack.callback(claim(work_dir, resume).release)
        except UserError as error:
            refusal = [str(error)]
        dist.broadcast_object_list(refusal)
        if refusal[0]:
            raise UserError(refusal[0])
        yield
