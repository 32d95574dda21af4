"""A bounded cache of frames that a machine's ranks and loader workers share."""

import math
import warnings
from collections.abc import Callable, Sequence
from types import EllipsisType

import numpy as np
from mmengine import dist

from mmuav.data.pixels import past_numbers, read_past
from mmuav.data.records import Record
from mmuav.datasets.motion import with_changes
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
    With `gaps`, a video's frames have a plane of change for each after their colours.
    """

    def __init__(
        self, records: Sequence[Record], framing: Framing, gigabytes: float, gaps: Sequence[float] = ()
    ) -> None:
        self.gaps = gaps
        self.records = records
        self.sizes = [framing.scaled_size(record.width, record.height) for record in records]
        frame_bytes = max(math.prod(self._shape(index)) for index in range(len(records)))
        self.capacity = int(np.clip(gigabytes * 2**30 // frame_bytes, 1, len(records)))
        self.turnover = self.capacity
        memory = SharedMemory(_Slots.table_bytes(len(records), self.capacity) + self.capacity * frame_bytes)
        self._slots = _Slots(memory, len(records), self.capacity)
        self._by_frame = {(r.path, r.frame): index for index, r in enumerate(records) if r.frame is not None}

    def _shape(self, index: int) -> tuple[int, int, int]:
        width, height = self.sizes[index]
        return height, width, 3 + len(self.gaps) * (self.records[index].frame is not None)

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
        shape = self._shape(index)
        cached = self._slots.read(index, lambda row: row[: math.prod(shape)].reshape(shape)[part].copy())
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

        video = open_video(record.path)

        def passing(number: int, pixels: Callable[[], np.ndarray]) -> None:
            other = self._by_frame.get((record.path, number))
            if other is None or other in self._slots or not wanted(other):
                return
            if all(past is None or video.holds(past) for past in past_numbers(self.records[other], self.gaps)):
                frame = self._scaled(other, read_past(self.records[other], self.gaps), pixels())
                self._slots.write(other, frame.ravel(), self.turnover)

        return self._scaled(index, read_past(record, self.gaps, passing), video.read(record.frame, passing))

    def _scaled(self, index: int, past: Sequence[np.ndarray | None], frame: np.ndarray) -> np.ndarray:
        frame = resize(frame, *self.sizes[index])
        return with_changes(frame, [x if x is None else resize(x, *self.sizes[index]) for x in past]) if past else frame

    def boxes(self, index: int) -> np.ndarray:
        record, (width, height) = self.records[index], self.sizes[index]
        return record.boxes * np.array([width / record.width, height / record.height] * 2, np.float32)
