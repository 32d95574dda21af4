"""A scene: a backdrop, its light, and the objects that can be seen on it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from mmuav.data.drawn.camera import develop, reframe, weather
from mmuav.data.drawn.drones import multirotor
from mmuav.data.drawn.fliers import airplane, bird, helicopter, litter
from mmuav.data.drawn.scenery import add_skyline, sky
from mmuav.data.drawn.shapes import Build
from mmuav.data.drawn.sprites import Light, Pose, overlay, render
from mmuav.structures.boxes import intersection

PIXELS_PER_OBJECT = 104 * 104
_TRIES = 3  # places and poses for each object
_MIN_SIDE = 5
_MIN_CONTRAST = 13  # grey levels
_MIN_SIGNAL = 12  # the norm of an object's difference from the mean level behind it, over those levels' spread
_GAP = 6  # pixels between objects


@dataclass(frozen=True)
class Kind:
    """A class's `share` of the objects, its median and least length in pixels, and the spread of its pitch and roll."""

    build: Callable[[np.random.Generator], Build]
    share: float
    length: float
    least: float
    tilt: float


KINDS = dict(
    airplane=Kind(airplane, share=0.2, length=26, least=10, tilt=0.12),
    bird=Kind(bird, share=0.25, length=18, least=6, tilt=0.35),
    drone=Kind(multirotor, share=0.49, length=21, least=6, tilt=0.2),
    helicopter=Kind(helicopter, share=0.06, length=34, least=14, tilt=0.12),
)
CLASSES = list(KINDS)
# Never a speck: at that size nothing tells it from a target.
_LITTER = Kind(litter, share=0.17, length=22, least=14, tilt=1.0)


class Scene(NamedTuple):
    """A BGR image, with `boxes` [N, 4] (x1, y1, x2, y2) and `labels` [N] that index CLASSES."""

    image: np.ndarray
    boxes: np.ndarray
    labels: np.ndarray


def random_light(image: np.ndarray, rng: np.random.Generator) -> Light:
    """As bright as the image's highlights, and faintly of its colour."""
    sample = image[::16, ::16].reshape(-1, 3)
    tint = (sample.mean(0) + 1) / (sample.mean() + 1)
    level = max(np.percentile(sample, 90), rng.uniform(120, 210))
    sun = rng.normal(0, 1, 3)
    sun[2] = abs(sun[2]) + 0.3
    direct = rng.uniform(0.4, 1.6) if rng.random() < 0.55 else rng.uniform(0.1, 0.4)
    warmth = 1 + rng.uniform(0, 0.12) * np.array([-1, 0, 1])
    return Light(sun / np.linalg.norm(sun), level * direct * warmth, level * rng.uniform(0.45, 1.0) * tint**0.3)


def _random_pose(kind: Kind, extent: float, width: int, height: int, rng: np.random.Generator) -> Pose:
    distance = rng.random()
    if distance < 0.1:
        length = kind.least * rng.uniform(1, 1.5)
    elif distance < 0.965:
        length = max(kind.length * np.exp(rng.normal(0, 0.5)), kind.least)
    else:
        length = kind.length * np.exp(rng.uniform(1, 2.3))
    pitch, roll = rng.normal(0, kind.tilt, 2)
    elevation = rng.normal(0.22, 0.2) if rng.random() < 0.84 else rng.uniform(-0.6, 1.4)
    x, y, yaw, phase = rng.uniform(0, (width, height, 2 * np.pi, 2 * np.pi))
    return Pose(x, y, length / extent, yaw, pitch, roll, elevation, phase)


def _add_object(
    image: np.ndarray, kind: Kind, light: Light, taken: np.ndarray, rng: np.random.Generator
) -> np.ndarray | None:
    """Draw an object clear of the boxes `taken`, and give its box. None if no place was found where it shows."""
    build, (height, width) = kind.build(rng), image.shape[:2]
    extent = np.ptp(np.concatenate([part.points for part in build.parts(0)]), axis=0).max()
    for _ in range(_TRIES):
        pose = _random_pose(kind, extent, width, height, rng)
        reach = 0.5 * extent * pose.scale
        around = np.array([pose.x - reach, pose.y - reach, pose.x + reach, pose.y + reach])
        if intersection(around[None], taken + _GAP * np.array([-1, -1, 1, 1])).any():
            continue
        smear = tuple(rng.normal(0, (2.5, 1.2))) if rng.random() < 0.15 else (0, 0)
        sprite = render(build, pose, light, smear, blur=0.3 + rng.exponential(0.2))
        box = sprite.box
        if box[:2].min() < 0 or box[2] > width or box[3] > height or (box[2:] - box[:2]).max() < _MIN_SIDE:
            continue
        behind, change, opacity = overlay(image, sprite, opacity=1 - 0.55 * rng.random() ** 3)
        # An object that is lost in clutter would teach the model to take clutter for objects.
        mean, spread = cv2.meanStdDev(behind)
        signal = np.linalg.norm(change + opacity * (behind - mean.T)) / np.sqrt(3)
        if signal > max(_MIN_SIGNAL * spread.mean(), np.sqrt(opacity.sum()) * max(_MIN_CONTRAST, spread.mean())):
            behind[:] = cv2.add(behind, change, dtype=cv2.CV_8U)
            return box
    return None


def add_objects(
    image: np.ndarray, rng: np.random.Generator, count: int, taken: np.ndarray, classes: Collection[str] = CLASSES
) -> Scene:
    """Draw up to `count` objects of `classes`, and some litter, onto `image` itself, clear of the boxes `taken`."""
    light, kinds = random_light(image, rng), list(KINDS.values())
    shares = np.array([kind.share * (name in classes) for name, kind in KINDS.items()])
    boxes, labels = [], []
    for label in rng.choice(len(kinds), count, p=shares / shares.sum()):
        if (box := _add_object(image, kinds[label], light, taken, rng)) is not None:
            taken = np.vstack([taken, box])
            boxes.append(box)
            labels.append(label)
    for _ in range(rng.poisson(_LITTER.share * count)):
        _add_object(image, _LITTER, light, taken, rng)
    return Scene(image, np.array(boxes, np.float32).reshape(-1, 4), np.array(labels, np.int64))


def draw_scene(photo: np.ndarray, rng: np.random.Generator, size: tuple[int, int] | None = None) -> Scene:
    """A scene of `size` (width, height), by default the photo's. Some show a drawn sky in the photo's place."""
    width, height = size or photo.shape[1::-1]
    backdrop = rng.random()
    image = sky(rng, width, height) if backdrop < 0.36 else weather(reframe(photo, rng, width, height), rng)
    if backdrop < 0.46:
        image = add_skyline(image, rng, int(rng.integers(2, 11)))
    scene = add_objects(image, rng, max(width * height // PIXELS_PER_OBJECT, 1), np.zeros((0, 4)))
    return scene._replace(image=develop(scene.image, rng))
