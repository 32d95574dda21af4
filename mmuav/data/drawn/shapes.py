"""Convex solids, and the objects built of them. x is forward, y left and z up; an object spans about 2 units."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import cv2
import numpy as np

type Vector = Sequence[float] | np.ndarray

X, Y, Z = np.eye(3)
_POINTS = 24
_CIRCLE = np.array([(np.cos(angle), np.sin(angle), 0) for angle in np.arange(_POINTS) * 2 * np.pi / _POINTS])
_CORNERS = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])
_CUBE = np.vstack([_CORNERS * bevel for bevel in 0.75 + 0.25 * np.eye(3)])
_BALL = np.vstack([_CORNERS * axis for axis in 0.42 + 0.39 * np.eye(3)])
_STRUT = np.vstack([np.eye(3), -np.eye(3), _CORNERS[1:7] / np.sqrt(3)])


@dataclass(frozen=True, slots=True)
class Part:
    """The convex hull of `points` [24, 3], with a BGR `colour` from 0 to 1.

    A "sheet" is flat, a "blur" is the faint disc of a spinning rotor, and a "lamp" glows.
    """

    points: np.ndarray
    colour: np.ndarray
    kind: Literal["solid", "sheet", "blur", "lamp"] = "solid"
    opacity: float = 1.0


@dataclass(frozen=True)
class Build:
    """One object, whatever its pose. `moving` gives its rotors or wings at a phase of their cycle, in radians."""

    fixed: list[Part]
    moving: Callable[[float], list[Part]] = lambda phase: []

    def parts(self, phase: float) -> list[Part]:
        return self.fixed + self.moving(phase)


def rotation(axis: np.ndarray, angle: float) -> np.ndarray:
    return cv2.Rodrigues(axis * angle)[0]


def ellipsoid(centre: Vector, radii: Vector, colour: np.ndarray) -> Part:
    return Part(_BALL * radii + centre, colour)


def block(centre: Vector, radii: Vector, colour: np.ndarray) -> Part:
    return Part(_CUBE * radii + centre, colour)


def rod(start: Vector, end: Vector, radius: float, colour: np.ndarray, taper: float = 1.0) -> Part:
    return Part(np.concatenate([_STRUT * radius + start, _STRUT * (radius * taper) + end]), colour)


def sheet(corners: Sequence[Vector], colour: np.ndarray) -> Part:
    return Part(np.array(corners, float)[np.arange(_POINTS) % len(corners)], colour, "sheet")


def disc(centre: Vector, radius: float, colour: np.ndarray, opacity: float) -> Part:
    return Part(_CIRCLE * radius + centre, colour, "blur", opacity)


def lamp(centre: Vector, radius: float, colour: np.ndarray) -> Part:
    return Part(_BALL * radius + centre, colour, "lamp")


def turned(parts: Sequence[Part], matrix: np.ndarray) -> list[Part]:
    return [Part(part.points @ matrix.T, part.colour, part.kind, part.opacity) for part in parts]


def both_sides(parts: Sequence[Part]) -> list[Part]:
    """The parts, and their mirror images across the object's length."""
    return [*parts, *(replace(part, points=part.points * (1, -1, 1)) for part in parts)]


def paint(rng: np.random.Generator, white: float, black: float, grey: float) -> np.ndarray:
    """A colour: white, black or grey with those probabilities, and otherwise any."""
    choice = rng.random()
    if choice < white:
        return np.full(3, rng.uniform(0.8, 1.0))
    if choice < white + black:
        return np.full(3, rng.uniform(0.04, 0.2))
    if choice < white + black + grey:
        return rng.uniform(0.2, 0.7) * rng.uniform(0.93, 1.07, 3)
    return rng.uniform(0.05, 0.95, 3)
