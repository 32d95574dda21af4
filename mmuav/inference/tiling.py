"""Frames too large to take whole: overlapping tiles for small objects, and one shrunken view for large ones."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mmuav.structures.detections import Detections
from mmuav.structures.framing import Framing, to_source

_OVERLAP = 0.2  # of a tile's side
_EDGE = 2  # pixels from a tile's edge within which a box counts as cut


def tile_starts(length: int, tile: int) -> list[int]:
    count = math.ceil(max(length - tile, 0) / (tile * (1 - _OVERLAP))) + 1
    return np.linspace(0, max(length - tile, 0), count).round().astype(int).tolist()


def _owned(boxes: np.ndarray, axis: int, starts: list[int], index: int, tile: int) -> np.ndarray:
    """The boxes that this tile sees whole and that are not centred well into a neighbour's half of an overlap."""
    low, high, start = boxes[:, axis], boxes[:, axis + 2], starts[index]
    centre, slack, kept = (low + high) / 2, (high - low) / 2 + _EDGE, np.ones(len(boxes), bool)
    if index > 0:
        kept &= (low > start + _EDGE) & (centre > (start + starts[index - 1] + tile) / 2 - slack)
    if index < len(starts) - 1:
        kept &= (high < start + tile - _EDGE) & (centre < (starts[index + 1] + start + tile) / 2 + slack)
    return kept


def detect_in_tiles(image: np.ndarray, tile: int, detect: Callable[[np.ndarray], Detections]) -> Detections:
    """Candidates in `image`'s pixels, still to be merged."""
    height, width = image.shape[:2]
    columns, rows, parts = tile_starts(width, tile), tile_starts(height, tile), []
    for row, top in enumerate(rows):
        for column, left in enumerate(columns):
            found = detect(image[top : top + tile, left : left + tile])
            found = replace(found, boxes=found.boxes + np.array([left, top, left, top], np.float32))
            parts.append(found[_owned(found.boxes, 0, columns, column, tile) & _owned(found.boxes, 1, rows, row, tile)])
    view = Framing(tile).scale(image)
    found = to_source(detect(view), (view.shape[1] / width, view.shape[0] / height), width, height)
    large = (found.boxes[:, 2:] - found.boxes[:, :2]).max(1, initial=0) > 0.8 * _OVERLAP * tile - 2 * _EDGE
    return Detections.join([*parts, found[large]])
