"""Multirotors: camera drones, folding ones, racers, toys with guards, and heavy lifters."""

import itertools

import numpy as np

from mmuav.data.drawn.shapes import (
    Build,
    Part,
    Z,
    block,
    both_sides,
    disc,
    ellipsoid,
    lamp,
    paint,
    rod,
    rotation,
    turned,
)

_RED, _GREEN, _BLUE, _WHITE = np.array([(0.25, 0.1, 1.0), (0.45, 1.0, 0.15), (1.0, 0.45, 0.15), (0.9, 0.9, 0.9)])
_LAMPS = [(_RED, _RED), (_RED, _GREEN), (_RED, _GREEN), (_RED, None), (_GREEN, None), (_RED, _BLUE), (_WHITE, _RED)]


def _skids(rng: np.random.Generator, belly: float, colour: np.ndarray) -> list[Part]:
    drop = belly + rng.uniform(0.35, 0.75)
    length, spread, radius = rng.uniform((0.22, 0.3, 0.02), (0.5, 0.55, 0.045))
    feet = [length, -length] if rng.random() < 0.75 else [0.0]
    parts = [rod((length, spread, -drop), (-length, spread, -drop), radius, colour)]
    for x in feet:
        knee = (0.9 * x, spread * 0.88, -0.55 * drop)
        parts += [
            rod((0.6 * x, 0.18, -0.05), knee, 1.2 * radius, colour),
            rod(knee, (x, spread, -drop), radius, colour),
        ]
    return both_sides(parts)


def _gimbal(rng: np.random.Generator, body: np.ndarray, colour: np.ndarray, hanging: bool) -> list[Part]:
    radius = rng.uniform(0.08, 0.18)
    x = rng.uniform(0, 0.15) if hanging else 0.8 * body[0]
    z = -body[2] - (rng.uniform(0.12, 0.3) if hanging else 0.02)
    return [
        rod((x, 0, 0), (x, 0, z), 0.05, colour),
        block((x, 0, z), (radius, 1.1 * radius, 0.85 * radius), colour),
        ellipsoid((x + radius, 0, z), (0.04, 0.6 * radius, 0.6 * radius), np.full(3, 0.05)),
    ]


def _guard(rng: np.random.Generator, rise: float, reach: float, colour: np.ndarray) -> list[Part]:
    arc, radius = rng.choice([1.2, 1.7, np.pi]), rng.uniform(0.012, 0.028)
    rim = [(1 + reach * np.cos(angle), reach * np.sin(angle), rise + 0.12) for angle in np.linspace(-arc, arc, 7)]
    spokes = [((1, 0, rise), rim[index]) for index in (1, 5)]
    return [rod(start, end, radius, colour) for start, end in [*itertools.pairwise(rim), *spokes]]


def multirotor(rng: np.random.Generator) -> Build:
    count = rng.choice([4, 6, 8], p=[0.86, 0.1, 0.04])
    shell = paint(rng, white=0.47, black=0.27, grey=0.2)
    trim = shell if rng.random() < 0.7 else paint(rng, white=0.2, black=0.55, grey=0.1)
    blades = trim if rng.random() < 0.6 else paint(rng, white=0.3, black=0.5, grey=0.1)
    has_skids = rng.random() < (0.5 if count == 4 else 0.9)
    body = (
        rng.uniform((0.28, 0.22, 0.12), (0.48, 0.36, 0.25))
        if has_skids
        else rng.uniform((0.35, 0.17, 0.1), (0.75, 0.32, 0.24))
    )
    fixed = [(block if rng.random() < 0.5 else ellipsoid)((0, 0, 0), body, shell)]
    if has_skids:
        fixed += _skids(rng, body[2], trim)
    if rng.random() < 0.7:
        fixed += _gimbal(rng, body, paint(rng, white=0.25, black=0.5, grey=0.25), has_skids or rng.random() < 0.25)
    if rng.random() < 0.3:  # a battery
        fixed.append(block((-0.05, 0, rng.choice([-1, 1]) * body[2]), body * 0.65, paint(rng, 0.1, 0.5, 0.2)))
    if rng.random() < 0.12:  # a satellite receiver's mast
        fixed += [rod((-0.2, 0, 0), (-0.2, 0, 0.5), 0.02, trim), ellipsoid((-0.2, 0, 0.5), (0.1, 0.1, 0.04), trim)]

    rise, motor, height = rng.uniform((-0.04, 0.06, 0.05), (0.2, 0.11, 0.16))
    thickness = rng.uniform(0.07, 0.17) if count == 4 and rng.random() < 0.65 else rng.uniform(0.035, 0.07)
    reach = np.sin(np.pi / count) * rng.uniform(0.62, 0.98)
    arm = [
        rod((0.15, 0, 0), (1, 0, rise), thickness, shell if rng.random() < 0.7 else trim, min(0.06 / thickness, 1)),
        rod((1, 0, rise - 0.02), (1, 0, rise + height), motor, trim, 0.75),
    ]
    if not has_skids and rng.random() < 0.7:
        arm.append(rod((0.97, 0, rise), (rng.uniform(0.9, 1.1), 0, -rng.uniform(0.15, 0.45)), 0.055, trim, 0.6))
    if count == 4 and rng.random() < 0.22:
        arm += _guard(rng, rise, 1.05 * reach, trim)
    hub = np.array([1, 0, rise + height + 0.06])
    arm.append(disc(hub, reach, blades, rng.uniform(0.03, 0.3)))

    angles = (np.arange(count) + 0.5) * 2 * np.pi / count
    turns = [rotation(Z, angle) for angle in angles + rng.uniform(-0.15, 0.15) * np.sin(2 * angles)]
    front, rear = _LAMPS[rng.integers(len(_LAMPS))] if rng.random() < 0.22 else (None, None)
    place, glow = rng.uniform((0.55, 0.05), (1.0, 0.26))
    for turn in turns:
        colour = front if turn[0, 0] > 0 else rear
        fixed += turned(arm if colour is None else [*arm, lamp((place, 0, rise - 0.12), glow, colour)], turn)
    if rng.random() < 0.55:  # a slow shutter shows only the discs
        return Build(fixed)

    offsets, chord = rng.uniform(0, np.pi, count), rng.uniform(0.018, 0.04)

    def propellers(phase: float) -> list[Part]:
        tips = reach * np.column_stack([np.cos(offsets + phase), np.sin(offsets + phase), np.zeros(count)])
        return [rod(turn @ hub - tip, turn @ hub + tip, chord, blades) for turn, tip in zip(turns, tips)]

    return Build(fixed, propellers)
