"""A past for a still picture: what its objects would have changed by moving.

A `change` [gaps, H, W] is each earlier frame less the present one, in grey levels, with the camera's motion taken out.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from mmuav.data.drawn.shapes import Vector

_SLOWEST, _FASTEST = 0.6, 45.0  # pixels over the longest gap
_MARGIN = 2


class Imprint(NamedTuple):
    """The grey `levels` [H, W] that an object adds to what is behind it, from (`left`, `top`)."""

    levels: np.ndarray
    left: float
    top: float


def random_path(gaps: Sequence[float], hovering: float, rng: np.random.Generator) -> np.ndarray:
    """[gaps, 2]: where an object was, from where it is. With probability `hovering` it only trembles."""
    if rng.random() < hovering:
        return rng.normal(0, 0.25 * rng.random(), (len(gaps), 2))
    distance = _SLOWEST * (_FASTEST / _SLOWEST) ** rng.beta(1.5, 1.8)
    heading = rng.uniform(0, 2 * np.pi)
    shares = (np.array(gaps) / gaps[-1]) ** rng.uniform(0.6, 1.2)  # frames never come at exactly the gaps
    steady = np.outer(shares, (np.cos(heading), 0.8 * np.sin(heading)))
    return distance * (steady + rng.normal(0, 0.1, steady.shape) * shares[:, None])


def stamp(plane: np.ndarray, imprint: Imprint, gain: float = 1.0, shift: Vector = (0, 0)) -> None:
    """Add the imprint to `plane`, at any fraction of a pixel and cut off at the edges."""
    x, y = imprint.left + shift[0], imprint.top + shift[1]
    left, top = max(int(np.floor(x)), 0), max(int(np.floor(y)), 0)
    height, width = imprint.levels.shape
    target = plane[top : max(int(np.ceil(y)) + height, 0), left : max(int(np.ceil(x)) + width, 0)]
    if target.size:
        matrix = np.array([(1, 0, x - left), (0, 1, y - top)], np.float64)
        target += gain * cv2.warpAffine(imprint.levels, matrix, target.shape[::-1])


def add_mover(change: np.ndarray, looks: Sequence[Imprint], path: np.ndarray, rng: np.random.Generator) -> None:
    """`looks` are the object now, and then as it was, in turn, if that differs."""
    for gap, (plane, shift) in enumerate(zip(change, path), 1):
        stamp(plane, looks[0], -1.0)
        # Far along its path, it was before something else.
        gain = np.exp(rng.normal(0, min(0.04 * np.hypot(*shift), 0.3)))
        stamp(plane, looks[gap % len(looks)], gain, shift)


def imprint_in(grey: np.ndarray, box: np.ndarray) -> Imprint:
    """A labelled object: what in its box stands out from a surface that is stretched between the box's edges."""
    left, top = np.maximum(box[:2].astype(int) - _MARGIN, 0)
    patch = grey[top : int(box[3]) + _MARGIN + 1, left : int(box[2]) + _MARGIN + 1].astype(np.float32)
    smooth = cv2.blur(patch, (3, 3))
    down, across = (np.linspace(0, 1, side, dtype=np.float32) for side in patch.shape)
    down = down[:, None]
    from_rows = (1 - down) * smooth[:1] + down * smooth[-1:]
    from_columns = (1 - across) * smooth[:, :1] + across * smooth[:, -1:]
    depth_down, depth_across = np.minimum(down, 1 - down) + 1e-3, np.minimum(across, 1 - across) + 1e-3
    levels = patch - (depth_across * from_rows + depth_down * from_columns) / (depth_down + depth_across)
    # In clutter the surface is wrong by about as much as the edges are rough.
    roughness = np.concatenate([patch[0], patch[-1], patch[:, 0], patch[:, -1]]).std()
    inside = np.minimum(6 * np.minimum(depth_down, depth_across), 1)
    return Imprint(inside * np.sign(levels) * np.maximum(np.abs(levels) - 0.4 * roughness, 0), left, top)
