"""Memory that a machine's processes share. It has no name in /dev/shm, so no limit there, and nothing outlives them."""

import ctypes
import mmap
import os
import sys
import threading
import uuid
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import numpy as np

CAN_SHARE = sys.platform == "linux"
_MFD_CLOEXEC = 1


def memory_file(name: str) -> int:
    """`os.memfd_create`, which portable builds of Python lack."""
    descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


class Address(NamedTuple):
    """An open file's `path` under /proc. Its `name` is unique, so the same path on another machine is not taken."""

    path: str
    name: str


class SharedMemory:
    """`bytes` start as zeros, and take memory only once written.

    It is the first of `addresses` that this process can reach, or else new. A pickled copy shares with its original.
    Outside Linux, each process has its own.
    """

    def __init__(self, size: int, addresses: Iterable[Address] = ()) -> None:
        self._threads = threading.Lock()
        self._file = -1
        self._name = f"mmuav-{uuid.uuid4().hex}"
        if not CAN_SHARE:
            self.bytes = np.zeros(size, np.uint8)
            return
        if not any(self._open(address, size) for address in addresses):
            self._file = memory_file(self._name)
            os.ftruncate(self._file, size)
        weakref.finalize(self, os.close, self._file)
        self.bytes = np.frombuffer(mmap.mmap(self._file, size), np.uint8)

    def _open(self, address: Address, size: int) -> bool:
        with suppress(OSError):
            if address.name in os.readlink(address.path) and os.stat(address.path).st_size == size:
                self._file = os.open(address.path, os.O_RDWR)
                self._name = address.name
        return self._file >= 0

    @property
    def address(self) -> Address:
        return Address(f"/proc/{os.getpid()}/fd/{self._file}", self._name)

    def __reduce__(self) -> tuple:
        return type(self), (len(self.bytes), [self.address])

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Against every other thread and process. The kernel frees the lock of a process that dies."""
        with self._threads:
            self._lock_file(True)
            try:
                yield
            finally:
                self._lock_file(False)

    def _lock_file(self, held: bool) -> None:
        if CAN_SHARE:
            os.lockf(self._file, os.F_LOCK if held else os.F_ULOCK, 0)
