"""A bounded cache of frames that a machine's ranks and loader workers share."""

import warnings
from collections.abc import Callable, Sequence
from types import EllipsisType

import numpy as np
from mmengine import dist

from mmuav.data.records import Record
from mmuav.errors import UserError
from mmuav.io.images import read_resized
from mmuav.io.shared_memory import SharedMemory
from mmuav.io.videos import open_video
from mmuav.structures.framing import Framing, resize

_BEING_WRITTEN = np.iinfo(np.int64).max  # as a slot's last use, which keeps it from being taken


class _Slots:
    """Rows of bytes by key. The least recently used makes way. The lock is never held while a row is copied."""

    def __init__(self, memory: SharedMemory, keys: int, count: int) -> None:
        self.memory = memory
        numbers = memory.bytes[: self.table_bytes(keys, count)].view(np.int64)
        # Slots and keys are stored from 1, since new memory is zeros.
        self._clock, self._slot_of, self._key_in, self._last_use, self._writes = np.split(
            numbers, np.cumsum([1, keys, count, count])
        )
        self._rows = memory.bytes[numbers.nbytes :].reshape(count, -1)

    @staticmethod
    def table_bytes(keys: int, count: int) -> int:
        return 8 * (1 + keys + 3 * count)

    def __reduce__(self) -> tuple:
        return type(self), (self.memory, len(self._slot_of), len(self._rows))

    def __contains__(self, key: int) -> bool:
        return bool(self._slot_of[key])

    @property
    def full(self) -> bool:
        return bool(self._key_in[-1])

    def _touch(self, slot: int) -> None:
        self._clock[0] += 1
        self._last_use[slot] = self._clock[0]

    def read(self, key: int, copy: Callable[[np.ndarray], np.ndarray]) -> np.ndarray | None:
        """What `copy` takes from the row. None if there is no row, or if it was rewritten meanwhile."""
        with self.memory.locked():
            slot = self._slot_of[key] - 1
            if slot < 0 or self._last_use[slot] == _BEING_WRITTEN:
                return None
            self._touch(slot)
            writes = self._writes[slot]
        copied = copy(self._rows[slot])
        with self.memory.locked():
            return copied if self._writes[slot] == writes else None

    def write(self, key: int, row: np.ndarray, turnover: int) -> None:
        """Once all slots are full, only the first `turnover` are used again."""
        with self.memory.locked():
            slot = int(self._last_use[: turnover if self.full else None].argmin())
            if key in self or self._last_use[slot] == _BEING_WRITTEN:
                return
            if self._key_in[slot]:
                self._slot_of[self._key_in[slot] - 1] = 0
            self._last_use[slot] = _BEING_WRITTEN
            self._writes[slot] += 1
            self._key_in[slot] = key + 1
            self._slot_of[key] = slot + 1
        self._rows[slot, : len(row)] = row
        with self.memory.locked():
            self._touch(slot)


class FrameCache:
    """`capacity` frames at their working size, in at most `gigabytes` of memory.

    `turnover` of them are the most recently used. The rest stay for good, which suits data that is met once an epoch.
    """

    def __init__(self, records: Sequence[Record], framing: Framing, gigabytes: float) -> None:
        self.records = records
        self.sizes = [framing.scaled_size(record.width, record.height) for record in records]
        frame_bytes = 3 * max(width * height for width, height in self.sizes)
        self.capacity = int(np.clip(gigabytes * 2**30 // frame_bytes, 1, len(records)))
        self.turnover = self.capacity
        memory = SharedMemory(_Slots.table_bytes(len(records), self.capacity) + self.capacity * frame_bytes)
        self._slots = _Slots(memory, len(records), self.capacity)
        self._by_frame = {(r.path, r.frame): index for index, r in enumerate(records) if r.frame is not None}

    def share_among_ranks(self) -> None:
        """Every rank calls this, and takes the memory of the first rank on its machine."""
        if dist.get_world_size() > 1:
            own = self._slots.memory
            memory = SharedMemory(len(own.bytes), dist.all_gather_object(own.address))
            dist.barrier()  # `own` must stay open until all have looked
            self._slots = _Slots(memory, len(self.records), self.capacity)

    def get(
        self, index: int, part: tuple[slice, slice] | EllipsisType = ..., wanted: Callable[[int], bool] | None = None
    ) -> np.ndarray | None:
        """A `part` of the scaled frame. None, with a warning, when its file cannot be read.

        A video's other frames that are decoded on the way are kept if `wanted`, or by default while there is room.
        """
        width, height = self.sizes[index]
        cached = self._slots.read(index, lambda row: row[: width * height * 3].reshape(height, width, 3)[part].copy())
        if cached is not None:
            return cached
        try:
            frame = self._decode(index, wanted or (lambda other: not self._slots.full))
        except (UserError, OSError) as error:
            warnings.warn(f"Skipped {error}", stacklevel=1)
            return None
        self._slots.write(index, frame.ravel(), self.turnover)
        return frame[part]

    def _decode(self, index: int, wanted: Callable[[int], bool]) -> np.ndarray:
        record = self.records[index]
        if record.frame is None:
            return read_resized(record.path, *self.sizes[index])

        def passing(number: int, pixels: Callable[[], np.ndarray]) -> None:
            other = self._by_frame.get((record.path, number))
            if other is not None and other not in self._slots and wanted(other):
                self._slots.write(other, resize(pixels(), *self.sizes[other]).ravel(), self.turnover)

        return resize(open_video(record.path).read(record.frame, passing), *self.sizes[index])

    def boxes(self, index: int) -> np.ndarray:
        record, (width, height) = self.records[index], self.sizes[index]
        return record.boxes * np.array([width / record.width, height / record.height] * 2, np.float32)
