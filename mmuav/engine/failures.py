"""A failure in any rank ends every rank, on every node.

NCCL does not notice that a rank has gone: the others wait in a collective, where no signal handler runs. So the news
goes through the store at which the ranks met, and a thread in each looks for it.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from torch.distributed import DistError, TCPStore

from mmuav.interrupts import Interrupted

_KEY = "mmuav/failure"
_POLL_SECONDS = 0.5
_GRACE_SECONDS = 2.0  # for the rank that failed to say why, before its launcher kills it


def report_failure(host: str, port: int, message: str) -> None:
    """The first report stands. If the store has gone, the ranks learn of the failure from that."""
    with suppress(DistError):
        TCPStore(host, port, timeout=timedelta(seconds=_GRACE_SECONDS)).compare_set(_KEY, "", message)


def _watch(store: TCPStore, finished: threading.Event) -> None:
    try:
        while not store.check([_KEY]):
            if finished.wait(_POLL_SECONDS):
                return
        message = store.get(_KEY).decode()
    except DistError:
        message = "The job's first node has gone."
    if not finished.wait(_GRACE_SECONDS):
        print(f"error: {message}", file=sys.stderr, flush=True)
        os._exit(1)


@contextmanager
def failing_together(rank: int) -> Iterator[None]:
    """The rank that fails is watched too, since its own way out may wait for the others."""
    host, port = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
    finished = threading.Event()
    watcher = threading.Thread(target=_watch, args=(TCPStore(host, port), finished), daemon=True)
    watcher.start()
    try:
        yield
    except Interrupted:  # which all ranks raise together, once the run is saved
        finished.set()
        watcher.join()
        raise
    except BaseException as error:
        report_failure(host, port, f"Rank {rank} failed with {type(error).__name__}: {error}")
        raise
    finished.set()
    watcher.join()
