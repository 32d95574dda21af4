"""An object that is rendered and ready to be laid on any picture."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from mmuav.data.drawn.drones import multirotor
from mmuav.data.drawn.fliers import airplane, bird, helicopter, litter
from mmuav.data.drawn.shapes import Build
from mmuav.data.drawn.sprites import Light, Pose, Sprite, render

LEVEL = 170  # the grey level of the light in which figures are rendered
LITTER = -1
_LITTER_SHARE = 0.15
_SPECK_BOX = 8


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
_LITTER = Kind(litter, share=0, length=22, least=14, tilt=1.0)


class Figure(NamedTuple):
    """`label` indexes CLASSES, or is LITTER. `looks` lie about the origin: now, and for a bird, at other wing beats."""

    label: int
    looks: list[Sprite]


def random_light(rng: np.random.Generator) -> Light:
    sun = rng.normal(0, 1, 3)
    sun[2] = abs(sun[2]) + 0.3
    direct = rng.uniform(0.4, 1.6) if rng.random() < 0.55 else rng.uniform(0.1, 0.4)
    warmth = 1 + rng.uniform(0, 0.12) * np.array([-1, 0, 1])
    return Light(sun / np.linalg.norm(sun), LEVEL * direct * warmth, np.full(3, LEVEL * rng.uniform(0.45, 1.0)))


def _random_pose(kind: Kind, extent: float, longest: float, rng: np.random.Generator) -> Pose:
    distance = rng.random()
    if distance < 0.1:
        length = kind.least * rng.uniform(1, 1.5)
    elif distance < 0.95:
        length = max(kind.length * np.exp(rng.normal(0, 0.5)), kind.least)
    else:
        length = kind.length * np.exp(rng.uniform(1, 2.3))
    pitch, roll = rng.normal(0, kind.tilt, 2)
    elevation = rng.normal(0.22, 0.2) if rng.random() < 0.84 else rng.uniform(-0.6, 1.4)
    x, y, yaw, phase = rng.uniform(0, (1, 1, 2 * np.pi, 2 * np.pi))
    return Pose(x, y, min(length, longest * rng.uniform(0.6, 1)) / extent, yaw, pitch, roll, elevation, phase)


def _label_among(classes: Collection[str], shares: dict[str, float], rng: np.random.Generator) -> int:
    weights = np.array([shares.get(name, 1e-9) * (name in classes) for name in CLASSES])
    return int(rng.choice(len(CLASSES), p=weights / weights.sum()))


def random_figure(rng: np.random.Generator, longest: float, classes: Collection[str], moving: bool = False) -> Figure:
    """One of `classes`, or now and then litter, at most `longest` pixels long."""
    label = _label_among(classes, {name: kind.share for name, kind in KINDS.items()}, rng)
    label, kind = (LITTER, _LITTER) if rng.random() < _LITTER_SHARE else (label, KINDS[CLASSES[label]])
    build, light = kind.build(rng), random_light(rng)
    extent = np.ptp(np.concatenate([part.points for part in build.parts(0)]), axis=0).max()
    poses = [_random_pose(kind, extent, longest, rng)]
    if moving and kind is KINDS["bird"]:
        poses += [replace(poses[0], phase=phase) for phase in rng.uniform(0, 2 * np.pi, 2)]
    smear = tuple(rng.normal(0, (2.5, 1.2))) if rng.random() < 0.15 else (0, 0)
    blur = 0.3 + rng.exponential(0.2)
    return Figure(label, [render(build, pose, light, smear, blur) for pose in poses])


def random_speck(rng: np.random.Generator, classes: Collection[str]) -> Figure:
    """Too far off to have a shape. Only its flutter tells a bird from a drone."""
    label = _label_among(classes, dict(drone=0.7, bird=0.3), rng)
    centre, radii = rng.random(2), rng.uniform(0.6, 1.6) * np.array([rng.uniform(1, 1.7), 1])
    colour = np.append(np.full(3, rng.choice([30, 400], p=[0.7, 0.3])), 1) * rng.uniform(0.15, 0.9)
    offsets = np.arange(-7, 8)[:, None] + 0.5 - centre
    box = np.concatenate([centre - _SPECK_BOX / 2, centre + _SPECK_BOX / 2])
    looks = []
    for beat in np.exp(rng.normal(0, 0.3, (3, 2))) if CLASSES[label] == "bird" else [1]:
        across, down = np.exp(-0.5 * (offsets / (radii * beat)) ** 2).T
        looks.append(Sprite((np.outer(down, across)[:, :, None] * colour).astype(np.float32), -7, -7, box))
    return Figure(label, looks)


def lit(sprite: Sprite, gains: np.ndarray) -> Sprite:
    """In a light that is brighter by `gains` (BGR)."""
    return Sprite(cv2.multiply(sprite.layers, (*gains.tolist(), 1)), sprite.left, sprite.top, sprite.box)


def glowing(sprite: Sprite, heat: float, blur: float) -> Sprite:
    """As a thermal camera sees it: at about the level `heat`, whatever its paint, and less sharp."""
    opacity = sprite.layers[:, :, 3]
    shading = sprite.layers[:, :, 1] / (sprite.layers[:, :, 1].max() + 1)
    layers = cv2.merge([*[np.float32(heat) * (0.7 * opacity + 0.5 * shading)] * 3, opacity])
    return replace(sprite, layers=cv2.GaussianBlur(layers, (5, 5), blur))


def moved(sprite: Sprite, x: int, y: int, mirrored: bool) -> Sprite:
    layers, left, box = sprite.layers, sprite.left, sprite.box
    if mirrored:
        layers, left, box = layers[:, ::-1], -left - layers.shape[1], box[[2, 1, 0, 3]] * (-1, 1, -1, 1)
    return Sprite(layers, left + x, sprite.top + y, box + (x, y, x, y))
