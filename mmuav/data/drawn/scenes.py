"""A scene: a backdrop, and the figures that can be seen on it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from mmuav.data.drawn.camera import develop, reframe, weather
from mmuav.data.drawn.figures import CLASSES, LEVEL, LITTER, Figure, glowing, lit, moved, random_figure
from mmuav.data.drawn.movement import Imprint, add_mover, random_path
from mmuav.data.drawn.scenery import add_skyline, at_dusk, sky
from mmuav.data.drawn.sprites import Sprite, overlay
from mmuav.structures.boxes import intersection

PIXELS_PER_OBJECT = 104 * 104
_TRIES = 3  # places for each figure
_MIN_SIDE = 5
_MIN_CONTRAST = 11  # grey levels
_MIN_SIGNAL = 10  # the norm of an object's difference from the mean level behind it, over those levels' spread
_MIN_TRAVEL, _MIN_TRACE = 1.5, 14  # pixels and grey levels from which motion shows an object in any clutter
_GAP = 6  # pixels between objects
_GREY = np.array([[0.114, 0.587, 0.299]], np.float32)


class Scene(NamedTuple):
    """A BGR image, with `boxes` [N, 4] (x1, y1, x2, y2) and `labels` [N] that index CLASSES."""

    image: np.ndarray
    boxes: np.ndarray
    labels: np.ndarray


@dataclass(frozen=True)
class Filming:
    """For a scene in motion: figures add to its `change` over the `gaps`, and a share of them are `hovering`."""

    change: np.ndarray
    gaps: Sequence[float]
    hovering: float


def _daylight(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """BGR gains for a figure: as bright as the image's highlights, and faintly of its colour."""
    sample = image[:: len(image) // 8 + 1, :: image.shape[1] // 8 + 1].reshape(-1, 3)
    tint = sample.sum(0) + len(sample)
    level = max(np.sort(sample, None)[sample.size * 9 // 10], rng.uniform(70, 210))
    return level / LEVEL * (3 * tint / tint.sum()) ** 0.2


def _stands_out(behind: np.ndarray, change: np.ndarray, opacity: np.ndarray) -> bool:
    mean, spreads = cv2.meanStdDev(behind)
    spread = spreads.sum() / 3
    signal = np.linalg.norm(change + opacity * (behind - mean.T)) / np.sqrt(3)
    return signal > max(_MIN_SIGNAL * spread, np.sqrt(opacity.sum()) * max(_MIN_CONTRAST, spread))


def _imprint(image: np.ndarray, look: Sprite, opacity: float) -> Imprint:
    return Imprint(cv2.transform(overlay(image, look, opacity)[1], _GREY), max(look.left, 0), max(look.top, 0))


def _place(
    image: np.ndarray, looks: list[Sprite], taken: np.ndarray, filming: Filming | None, rng: np.random.Generator
) -> np.ndarray | None:
    """Draw a figure clear of the boxes `taken`, and give its box. None if no place was found where it shows."""
    mirrored = rng.random() < 0.5
    extent = moved(looks[0], 0, 0, mirrored).box
    margin = np.ceil(-extent[:2])
    room = np.floor(image.shape[1::-1] - extent[2:]) - margin
    if room.min() < 0 or (extent[2:] - extent[:2]).max() < _MIN_SIDE:
        return None
    path = random_path(filming.gaps, filming.hovering, rng) if filming else np.zeros((1, 2))
    for _ in range(_TRIES):
        x, y = np.floor(margin + rng.random(2) * room).astype(int).tolist()
        sprite = moved(looks[0], x, y, mirrored)
        box = sprite.box
        if len(taken) and intersection(box[None], taken + _GAP * np.array([-1, -1, 1, 1])).any():
            continue
        haze = 1 - 0.55 * rng.random() ** 3
        behind, change, opacity = overlay(image, sprite, haze)
        # An object that is lost in clutter would teach the model to take clutter for objects.
        traced = np.hypot(*path[-1]) > _MIN_TRAVEL and np.abs(change[:, :, 1]).max() > _MIN_TRACE
        if not (traced or _stands_out(behind, change, opacity)):
            continue
        if filming:
            add_mover(filming.change, [_imprint(image, moved(s, x, y, mirrored), haze) for s in looks], path, rng)
        behind[:] = cv2.add(behind, change, dtype=cv2.CV_8U)
        return box
    return None


def add_figures(
    image: np.ndarray,
    figures: Iterable[Figure],
    taken: np.ndarray,
    rng: np.random.Generator,
    thermal: bool = False,
    filming: Filming | None = None,
) -> Scene:
    """Draw those that find a place onto `image` itself, clear of the boxes `taken`. Litter gets no box."""
    boxes, labels = [], []
    light, warmth = _daylight(image, rng), cv2.mean(image)[1]
    for figure in figures:
        heat, blur = warmth + 50 * np.exp(rng.uniform(0, 2.3)), rng.uniform(0.3, 0.9)
        looks = [glowing(look, heat, blur) if thermal else lit(look, light) for look in figure.looks]
        if (box := _place(image, looks, taken, filming, rng)) is None:
            continue
        taken = np.vstack([taken, box])
        if figure.label != LITTER:
            boxes.append(box)
            labels.append(figure.label)
    return Scene(image, np.array(boxes, np.float32).reshape(-1, 4), np.array(labels, np.int64))


def draw_backdrop(photo: np.ndarray, rng: np.random.Generator, width: int, height: int) -> np.ndarray:
    """A view of the photo, or a drawn sky in its place, at times behind a drawn skyline."""
    kind = rng.random()
    image = sky(rng, width, height) if kind < 0.36 else weather(reframe(photo, rng, width, height), rng)
    if kind < 0.5:
        image = add_skyline(image, rng, int(rng.integers(5, 19)))
    return at_dusk(image, rng) if rng.random() < 0.12 else image


def draw_scene(photo: np.ndarray, rng: np.random.Generator, size: tuple[int, int] | None = None) -> Scene:
    """A scene of `size` (width, height), by default the photo's."""
    width, height = size or photo.shape[1::-1]
    image = draw_backdrop(photo, rng, width, height)
    count = max(width * height // PIXELS_PER_OBJECT, 1)
    figures = (random_figure(rng, 0.8 * min(width, height), CLASSES) for _ in range(count))
    scene = add_figures(image, figures, np.zeros((0, 4)), rng)
    return scene._replace(image=develop(scene.image, rng))
