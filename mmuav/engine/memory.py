"""Allocator settings for a process that is ours to set up. Loading a model in another program changes none."""

import ctypes
import os
import platform
import sys

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def ask_for_huge_pages() -> None:
    """torch reads this once, at its first allocation.

    It also aligns tensors to pages. An output that starts just past its input's page offset stalls every load on the
    store before it, which made element-wise kernels seven times slower.
    """
    if sys.platform == "linux":
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


def keep_freed_memory() -> None:
    """By default glibc hands large tensors back to the kernel, which must zero them again for the next."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
