"""The fast recipe's sizes, from the sizes of the data's frames and boxes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mmuav.data.records import Record
from mmuav.structures.framing import Framing, round_up

_SMALL_SIDE = 24  # pixels that the smallest twentieth of the objects should keep, if they have them
_TINY_SIDE = 5  # below this, frames are enlarged
_FILL = 0.75  # of a crop's side, the most that one object may take


@dataclass(frozen=True)
class CropPlan:
    """Frames are scaled by `framing`. Objects longer than `largest` are learnt and found at one of the `zooms`."""

    framing: Framing
    crop: int
    scale: tuple[float, float]
    largest: int
    zooms: tuple[int, ...]

    def __str__(self) -> str:
        return (
            f"working size {self.framing.size} px, crops of {self.crop} px, scale {self.scale[0]:g}-{self.scale[1]:g}; "
            f"objects over {self.largest} px are found at zooms {list(self.zooms)}"
        )


def object_sides(records: Sequence[Record], framing: Framing) -> np.ndarray:
    """The long side of every object, as the model sees it."""
    sides = [np.zeros(0)]
    for record in records:
        boxes = record.boxes[~record.crowd]
        scale = framing.scaled_size(record.width, record.height)[0] / record.width
        sides.append((boxes[:, 2:] - boxes[:, :2]).max(1, initial=0) * scale)
    return np.concatenate(sides)


def plan_crops(
    records: Sequence[Record],
    size: int | None = None,
    max_zoom: float | None = None,
    crop: int | None = None,
    scale: Sequence[float] | None = None,
    least_side: float = 0,
) -> CropPlan:
    """Whatever is not given follows from `records`, which must hold an object.

    Without a `size`, frames are enlarged, at most twice, until the smallest twentieth of the objects have `least_side`.
    """
    records = records[:: len(records) // 20_000 + 1] if len(records) > 20_000 else records
    frame = int(np.percentile([max(record.width, record.height) for record in records], 75))
    if size is None:
        small = np.percentile(object_sides(records, Framing(max(frame, 32), 1.0)), 5)
        zoom = 2.0 if small < _TINY_SIDE else max(min(_SMALL_SIDE / small, 1.0), min(least_side / small, 2.0))
        size, max_zoom = (
            int(np.clip(round_up(frame * zoom, 32), min(round_up(frame, 32), 320), 16384)),
            max_zoom or max(zoom, 1.0),
        )
    framing = Framing(size, max_zoom or max(size / frame, 1.0))
    sides = object_sides(records, framing)
    crop = round_up(crop or np.clip(2 * np.percentile(sides, 90), 96, 128), 32)
    largest = int(_FILL * crop)
    # Halving keeps more of a large object's detail. Where those are rare, quartering is cheaper.
    step, zooms = 2 if (sides > largest).mean() > 0.15 else 4, [1]
    while size / zooms[-1] > largest:
        zooms.append(zooms[-1] * step)
    if scale is None:
        # Data whose objects are all of a size needs more variety added.
        spread = np.percentile(sides, 90) / np.percentile(sides, 10)
        scale = (0.7, 1.4) if spread > 2 else (0.6, 1.7)
    return CropPlan(framing, crop, (scale[0], scale[1]), largest, tuple(zooms))
