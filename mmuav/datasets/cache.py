"""A bounded cache of frames that loader workers share."""

import mmap
import warnings
from collections.abc import Callable, Sequence

import numpy as np

from mmuav.data.pixels import read_record
from mmuav.data.records import Record
from mmuav.errors import UserError
from mmuav.io.videos import open_video
from mmuav.structures.framing import Framing, resize


class FrameCache:
    """Frames at their working size, in at most `gigabytes` of memory that forked workers share.

    `places` puts the records in a ring, where any `capacity` neighbours have a slot each. A frame is kept only while
    its place is in the `window` that the caller names, so no slot is rewritten while another worker reads it.
    """

    def __init__(self, records: Sequence[Record], framing: Framing, gigabytes: float, places: np.ndarray) -> None:
        self._arguments = (records, framing, gigabytes, places)
        self.records, self.places = records, places
        self.sizes = [framing.scaled_size(record.width, record.height) for record in records]
        self._slot_bytes = 3 * max(width * height for width, height in self.sizes)
        self.slots = int(np.clip(gigabytes * 2**30 // self._slot_bytes, 1, len(records)))
        # Laps of equal length, so that places on both sides of the wrap never meet in one slot.
        self._laps = -(-len(records) // self.slots)
        self.slots = -(-len(records) // self._laps)
        self.capacity = len(records) // self._laps
        # Anonymous pages take memory only once written.
        self._pixels = np.frombuffer(mmap.mmap(-1, self.slots * self._slot_bytes), np.uint8).reshape(self.slots, -1)
        self._holders = np.frombuffer(mmap.mmap(-1, self.slots * 8), np.int64)
        self._holders[:] = -1
        self._by_frame = {(r.path, r.frame): index for index, r in enumerate(records) if r.frame is not None}

    def __reduce__(self) -> tuple:
        return type(self), self._arguments  # a spawned worker starts its own

    def _slot(self, index: int) -> tuple[int, np.ndarray]:
        slot = int(self.places[index]) * self._laps % len(self.places) // self._laps
        width, height = self.sizes[index]
        return slot, self._pixels[slot, : width * height * 3].reshape(height, width, 3)

    def holds(self, index: int, window: range) -> bool:
        """Whether the record is in the window, which may run past the last place and round to the first."""
        return (self.places[index] - window.start) % len(self.places) < len(window)

    def _keep(self, index: int, pixels: Callable[[], np.ndarray], window: range) -> None:
        slot, view = self._slot(index)
        if self.holds(index, window) and self._holders[slot] != index:
            self._holders[slot] = -1
            view[:] = resize(pixels(), *self.sizes[index])
            self._holders[slot] = index

    def get(self, index: int, window: range | None = None) -> np.ndarray | None:
        """The scaled frame, not to be written to. None, with a warning, when its file cannot be read."""
        slot, view = self._slot(index)
        if self._holders[slot] == index:
            return view
        record, kept = self.records[index], window or range(self.capacity)

        def passing(number: int, pixels: Callable[[], np.ndarray]) -> None:
            if (other := self._by_frame.get((record.path, number))) is not None:
                self._keep(other, pixels, kept)

        try:
            whole = read_record(record) if record.frame is None else open_video(record.path).read(record.frame, passing)
        except (UserError, OSError) as error:
            warnings.warn(f"Skipped {error}", stacklevel=1)
            return None
        scaled = resize(whole, *self.sizes[index])
        self._keep(index, lambda: scaled, kept)
        return scaled

    def boxes(self, index: int) -> np.ndarray:
        record, (width, height) = self.records[index], self.sizes[index]
        return record.boxes * np.array([width / record.width, height / record.height] * 2, np.float32)
