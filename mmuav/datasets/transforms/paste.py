"""Lifting an object off a plain background, such as sky, and laying it over another scene."""

from dataclasses import dataclass

import cv2
import numpy as np

from mmuav.structures.framing import resize

_MARGIN = 3
_PLAIN = 0.07  # the background's roughness, as a share of the object's contrast
_STANDING_OUT = 6  # times the spread of what a pasted object covers
_VISIBLE = 15  # grey levels between a pasted object and what it covers


@dataclass(frozen=True)
class Cutout:
    """`layers` [H, W, 4] holds colour already multiplied by opacity, then opacity. `box` is within it."""

    layers: np.ndarray
    box: np.ndarray
    label: int


def cut_out(image: np.ndarray, box: np.ndarray, label: int) -> Cutout | None:
    """None unless a plane fits the background around `box`. What departs from that plane is the object."""
    left, top = np.floor(box[:2]).astype(int) - _MARGIN
    right, bottom = np.ceil(box[2:]).astype(int) + _MARGIN
    if min(left, top) < 0 or right > image.shape[1] or bottom > image.shape[0]:
        return None
    patch = image[top:bottom, left:right].astype(np.float32)
    rows, columns = np.indices(patch.shape[:2], np.float32)
    basis, ring = np.dstack([rows, columns, np.ones_like(rows)]), np.ones(patch.shape[:2], bool)
    ring[2:-2, 2:-2] = False
    background = basis @ np.linalg.lstsq(basis[ring], patch[ring], rcond=None)[0]
    difference = np.abs(patch - background).mean(2)
    # A loose box may be nearly all sky, so the contrast is that of its few strongest pixels.
    contrast = np.sort(difference[~ring])[-max(difference.size // 100, 4)]
    roughness = np.percentile(difference[ring], 90)
    if contrast < _VISIBLE or roughness > _PLAIN * contrast:
        return None
    opacity = np.clip((difference - roughness) / (0.7 * contrast), 0, 1)[:, :, None] * ~ring[:, :, None]
    colour = np.clip(patch - (1 - opacity) * background, 0, 255 * opacity)
    return Cutout(np.dstack([colour, opacity]).astype(np.float32), box - np.array([left, top] * 2, np.float32), label)


def paste(
    image: np.ndarray, cutout: Cutout, scale: float, taken: np.ndarray, rng: np.random.Generator
) -> np.ndarray | None:
    """Draw `cutout` somewhere clear of the boxes `taken`, and give its box. None if it would not fit or show."""
    height, width = (max(round(side * scale), 2) for side in cutout.layers.shape[:2])
    if width >= image.shape[1] or height >= image.shape[0]:
        return None
    x, y = rng.integers(image.shape[1] - width), rng.integers(image.shape[0] - height)
    if ((taken[:, 0] < x + width) & (taken[:, 2] > x) & (taken[:, 1] < y + height) & (taken[:, 3] > y)).any():
        return None
    layers = resize(cutout.layers, width, height)
    box = cutout.box * np.array([width / cutout.layers.shape[1], height / cutout.layers.shape[0]] * 2, np.float32)
    if rng.random() < 0.5:
        layers, box = layers[:, ::-1], np.array([width - box[2], box[1], width - box[0], box[3]], np.float32)
    colour, opacity = layers[:, :, :3], layers[:, :, 3:]
    behind = image[y : y + height, x : x + width]
    change = colour * rng.uniform(0.7, 1.3) - opacity * behind
    # An object that is lost in clutter would teach the model to take clutter for objects.
    contrast = np.abs(change).sum() / (3 * opacity.sum() + 1e-6)
    if contrast < max(_VISIBLE, _STANDING_OUT * cv2.meanStdDev(behind)[1].mean()):
        return None
    behind[:] = cv2.add(behind, change, dtype=cv2.CV_8U)
    return box + np.array([x, y, x, y], np.float32)
