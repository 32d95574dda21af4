"""Setting up a loader worker, whether it was forked or started afresh."""

import gc
import mmap
import os
import traceback
from multiprocessing import forkserver, reduction, resource_tracker
from typing import Any

import cv2
import torch

from mmuav.engine.memory import keep_freed_memory
from mmuav.interrupts import blocked_signals, obey_only_the_parent
from mmuav.io.shared_memory import CAN_SHARE, memory_file

_SENT_AS_BYTES = 1 << 14


def start_fork_server() -> None:
    """With the imports that workers need, and deaf to a signal to the whole job, since they end when it does."""
    forkserver.set_forkserver_preload(["mmuav.engine.loaders", "mmuav.datasets.frames"])
    resource_tracker.ensure_running()  # which would unblock the signals
    with blocked_signals():
        forkserver.ensure_running()


def prepare_worker(worker: int = 0) -> None:
    gc.freeze()  # the parent's garbage may hold CUDA's memory, which a forked process cannot free
    obey_only_the_parent()
    keep_freed_memory()
    cv2.setNumThreads(1)
    if CAN_SHARE:
        reduction.ForkingPickler.register(torch.UntypedStorage, _send)


def _send(storage: torch.UntypedStorage) -> tuple:
    """torch's own way is through /dev/shm, of which Docker gives 64 MB: about three batches."""
    content = torch.empty(0, dtype=torch.uint8).set_(storage).numpy()
    if len(content) <= _SENT_AS_BYTES:
        return _from_bytes, (content.tobytes(),)
    try:
        with open(memory_file("mmuav-batch"), "wb") as file:
            file.write(content.data)
            file.flush()
            return _from_file, (reduction.DupFd(file.fileno()),)
    except OSError:  # the queue would drop the batch, and the trainer wait for it for ever
        traceback.print_exc()
        os._exit(1)


def _from_bytes(content: bytes) -> torch.UntypedStorage:
    return torch.UntypedStorage.from_buffer(content, dtype=torch.uint8)


def _from_file(handle: Any) -> torch.UntypedStorage:
    try:
        descriptor = handle.detach()
    except (OSError, EOFError) as error:
        raise RuntimeError(f"A DataLoader worker did not hand over its batch. Was it killed? {error!r}") from error
    with open(descriptor, "r+b") as file:
        mapped = mmap.mmap(file.fileno(), 0, mmap.MAP_SHARED | mmap.MAP_POPULATE)
    return torch.frombuffer(mapped, dtype=torch.uint8).untyped_storage()
