"""Memory for activations that is reused from step to step, as a GPU's allocator does and glibc's cannot."""

import bisect
import contextlib
import math
import mmap
import weakref

import numpy as np
import torch

_SLAB = 2**30  # bytes reserved at a time; a page takes memory only once written


class Arena:
    """First fit over large slabs. A tensor's place is free again when its last view is gone."""

    def __init__(self) -> None:
        self._slabs: list[tuple[mmap.mmap, list[tuple[int, int]]]] = []

    def _place(self, size: int) -> tuple[mmap.mmap, list[tuple[int, int]], int]:
        for slab, taken in self._slabs:
            start = 0
            for begin, end in [*taken, (len(slab), len(slab))]:
                if begin - start >= size:
                    return slab, taken, start
                start = end
        slab = mmap.mmap(-1, max(size, _SLAB), access=mmap.ACCESS_COPY)
        if hasattr(mmap, "MADV_HUGEPAGE"):
            with contextlib.suppress(OSError):  # a kernel built without them
                slab.madvise(mmap.MADV_HUGEPAGE)
        self._slabs.append((slab, []))
        return *self._slabs[-1], 0

    def empty(self, batch: int, channels: int, height: int, width: int) -> torch.Tensor:
        """In fp32, channels last."""
        count = batch * channels * height * width
        size = math.ceil(4 * count / mmap.PAGESIZE) * mmap.PAGESIZE
        slab, taken, start = self._place(size)
        bisect.insort(taken, (start, start + size))
        array = np.frombuffer(slab, np.float32, count, start)
        weakref.finalize(array, taken.remove, (start, start + size))
        return torch.from_numpy(array).view(batch, height, width, channels).permute(0, 3, 1, 2).detach()
