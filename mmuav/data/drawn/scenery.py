"""Drawn skies, and the things that stand before them and raise false alarms: trees, buildings, masts and wires."""

import cv2
import numpy as np

from mmuav.data.drawn.shapes import paint

_ZOOM = 2  # scenery is drawn this much enlarged, for smooth edges
_GLARE = 32  # pixels around a lamp
_SKIES = np.array([(200, 140, 90), (225, 180, 130), (200, 175, 150), (195, 190, 185), (240, 236, 232), (160, 125, 115)])


def _noise(rng: np.random.Generator, width: int, height: int, cell: float, octaves: int) -> np.ndarray:
    """Fractal noise [H, W] whose largest features are `cell` pixels tall."""
    field = rng.standard_normal((int(height / cell) + 2, int(width / cell / 1.5) + 2), np.float32)
    for octave in range(1, octaves):
        field = cv2.pyrUp(field)
        field += 0.55**octave * rng.standard_normal(field.shape, np.float32)
    return cv2.resize(field, (width, height), interpolation=cv2.INTER_LINEAR)


def sky(rng: np.random.Generator, width: int, height: int) -> np.ndarray:
    """Clear, overcast or at dusk, paler towards the horizon, and half the time with clouds."""
    weight = rng.random()
    first, second = _SKIES[rng.integers(len(_SKIES), size=2)]
    zenith = (weight * first + (1 - weight) * second) * rng.uniform(0.7, 1.1)
    horizon = zenith + rng.uniform(0, 0.6) * (rng.uniform(200, 250, 3) - zenith)
    column = np.linspace(zenith, horizon, height).clip(0, 255).astype(np.uint8)[:, None]
    image = cv2.repeat(column, 1, width)
    if rng.random() < 0.5:
        return image
    cover = (
        rng.uniform(0.15, 1.2) * (_noise(rng, width, height, rng.uniform(50, 160), 6) - rng.uniform(-0.5, 1))
    ).clip(0, 1)
    return cv2.blendLinear(
        image, np.full_like(image, min(zenith.mean() * rng.uniform(0.7, 1.5), 255)), 1 - cover, cover
    )


def _strokes(layer: np.ndarray, starts: np.ndarray, ends: np.ndarray, colour: np.ndarray, thickness: float) -> None:
    lines = np.stack([starts, ends], -2).reshape(-1, 2, 2).astype(np.int32)
    cv2.polylines(layer, lines, False, (*colour.tolist(), 255), max(round(thickness), 1))  # type: ignore[call-overload]


def _heading(angles: np.ndarray) -> np.ndarray:
    """Unit steps in the image, for angles from straight up."""
    return np.stack([np.sin(angles), -np.cos(angles)], -1)


def _foliage(layer: np.ndarray, rng: np.random.Generator, places: np.ndarray, leaf: float, spread: float) -> None:
    green = rng.uniform((0.5, 0.85, 0.55), (0.95, 1.0, 1.0)) * np.exp(rng.uniform(np.log(15), np.log(140)))
    for shade in (0.45, 0.75, 1.0, 1.35):
        starts = places + rng.normal(0, spread, places.shape) - (0, shade * spread / 2)
        _strokes(layer, starts, starts + rng.normal(0, leaf, starts.shape), green * shade, 0.7 * leaf)


def _broadleaf(layer: np.ndarray, rng: np.random.Generator, foot: np.ndarray, height: float) -> None:
    """In leaf or bare."""
    bark, fork = rng.uniform(15, 80) * np.array([0.85, 0.92, 1.0]), rng.uniform(0.3, 0.6)
    tips, angles = foot[None], rng.normal(0, 0.15, 1)
    for level in range(7):
        lengths = 0.3 * height * 0.72**level * rng.uniform(0.5, 1.3, (len(tips), 1))
        ends = tips + lengths * _heading(angles)
        _strokes(layer, tips, ends, bark, height / 45 * 0.6**level)
        twigs = rng.integers(2, 4)
        tips = np.repeat(ends, twigs, 0)
        angles = np.repeat(angles, twigs) + rng.normal(0, fork, len(tips))
    if rng.random() < 0.75:
        _foliage(layer, rng, tips[:900], rng.uniform(1.5, 3) + height / 300, height * rng.uniform(0.008, 0.03))


def _conifer(layer: np.ndarray, rng: np.random.Generator, foot: np.ndarray, height: float) -> None:
    dark, count = rng.uniform(12, 60) * np.array([0.85, 1.0, 0.8]), rng.integers(18, 60)
    top = foot + (rng.normal(0, 0.03) * height, -height)
    depths = rng.uniform(0.02, 0.95, (count, 1))
    roots = top + depths * (foot - top)
    angles = rng.choice([-1, 1], count) * rng.normal(rng.uniform(1.2, 1.9), 0.15, count)
    boughs = height * (0.03 + rng.uniform(0.2, 0.45) * depths) * rng.uniform(0.4, 1.1, (count, 1)) * _heading(angles)
    _strokes(layer, foot, top, dark, height / 150)
    _strokes(layer, roots, roots + boughs, dark, height / 400)
    needles = roots + rng.random((14, count, 1)) * boughs
    _foliage(layer, rng, needles.reshape(-1, 2), 1.5 + height / 250, height * rng.uniform(0.003, 0.01))


def _thicket(layer: np.ndarray, rng: np.random.Generator, foot: np.ndarray, height: float) -> None:
    """A mass of leaves, with ragged gaps through which the sky shows."""
    clumps = foot + height * rng.uniform((-0.6, -0.9), (0.6, 0), (90, 2))
    places = clumps + rng.normal(0, height / 25, (int(height / 25) + 1, 90, 2))
    _foliage(layer, rng, places.reshape(-1, 2), rng.uniform(3, 8), height / 80)


def _sapling(layer: np.ndarray, rng: np.random.Generator, foot: np.ndarray, height: float) -> None:
    """Thin shoots near the camera, whose tips and leaves are as large as a drone's arms."""
    dark, leaf = rng.uniform(15, 90) * np.array([0.85, 1.0, 0.85]), rng.uniform(5, 16)
    for _ in range(rng.integers(3, 9)):
        angles = rng.normal(0, 0.45) + rng.normal(0, 0.06, 24).cumsum()
        stem = foot + (rng.uniform(0.5, 1) * height / 24 * _heading(angles)).cumsum(0)
        _strokes(layer, stem[:-1], stem[1:], dark, rng.uniform(1, 3))
        nodes = np.repeat(stem, rng.integers(0, 5, 24), 0)
        blades = leaf * rng.uniform(0.6, 2, (len(nodes), 1)) * _heading(rng.normal(angles[-1], 1.2, len(nodes)))
        _strokes(layer, nodes, nodes + blades, dark, 1)
        _strokes(
            layer, nodes + 0.4 * blades, nodes + blades, dark * rng.uniform(0.8, 1.4), leaf * rng.uniform(0.1, 0.4)
        )


def _mast(layer: np.ndarray, rng: np.random.Generator, foot: np.ndarray, height: float) -> None:
    """A street lamp, an aerial or a camera pole: a drone's size and colour, but fixed to something."""
    colour, thickness = 220 * paint(rng, white=0.2, black=0.45, grey=0.35), rng.uniform(1, 5)
    top = foot + (rng.normal(0, 0.04) * height, -height)
    _strokes(layer, foot, top, colour, thickness)
    for bar in range(rng.integers(1, 4)):
        root = top + min(bar * rng.uniform(8, 30) / height, 1) * (foot - top)
        arms = np.array([(1, 0), (-1, 0)])[: rng.integers(1, 3)] * rng.choice([-1, 1]) * rng.uniform(3, 35)
        ends = root + arms + (0, rng.normal(-2, 5))
        _strokes(layer, np.broadcast_to(root, ends.shape), ends, colour, 0.7 * thickness)
        if rng.random() < 0.6:
            _strokes(layer, ends, ends + rng.normal(0, 5, 2), colour * rng.uniform(0.6, 1.3), rng.uniform(3, 12))


def _pylon(layer: np.ndarray, rng: np.random.Generator, foot: np.ndarray, height: float) -> None:
    """A lattice tower or a crane, whose cross arms and insulators look like a drone's arms and legs."""
    colour, thickness = 200 * paint(rng, white=0.15, black=0.4, grey=0.35), rng.uniform(1, 2.5)
    heights = np.linspace(0, 1, rng.integers(6, 18))[:, None]
    halves = height * rng.uniform(0.03, 0.13) * (1 - rng.uniform(0.3, 0.95) * heights) * (1, 0)
    spine = foot + heights * (rng.normal(0, 0.03) * height, -height)
    left, right = spine - halves, spine + halves
    for starts, ends in ((left, left), (right, right), (left, right), (right, left)):
        _strokes(layer, starts[:-1], ends[1:], colour, thickness)
    for level in range(1, rng.integers(2, 5)):
        tips = spine[-level] + height * rng.uniform(0.06, 0.25) * np.array([(-1, 0), (1, 0)]) + (0, rng.normal(0, 5))
        for roots in (spine[-level], spine[-level - 1]):
            _strokes(layer, np.broadcast_to(roots, tips.shape), tips, colour, thickness)
        _strokes(layer, tips, tips + (0, rng.uniform(0, 0.07) * height), colour, 1.5 * thickness)


def _bough(layer: np.ndarray, rng: np.random.Generator, foot: np.ndarray, height: float) -> None:
    """Reaches into view from any side, with tufts of needles or sprays of leaves."""
    dark, tuft = rng.uniform(12, 70) * np.array([0.9, 1.0, 0.85]), np.exp(rng.uniform(np.log(8), np.log(50)))
    root, angle = (foot * (1, 0), np.pi) if rng.random() < 0.5 else (foot, 0)
    angles = angle + rng.normal(0, 0.8) + rng.normal(0, 0.12, 12).cumsum()
    stem = root + (height / 14 * _heading(angles)).cumsum(0)
    _strokes(layer, np.vstack([root, stem[:-1]]), stem, dark, rng.uniform(1, 4))
    nodes = np.repeat(stem, rng.integers(0, 4, 12), 0)
    tips = nodes + 3 * tuft * rng.random((len(nodes), 1)) * _heading(rng.normal(angles[-1], 1, len(nodes)))
    _strokes(layer, nodes, tips, dark, 1)
    bases = np.repeat(tips, rng.integers(4, 40), 0)
    _strokes(layer, bases, bases + rng.normal(0, tuft / 2, bases.shape), dark, rng.uniform(0.5, 2.5))


def _building(layer: np.ndarray, rng: np.random.Generator, foot: np.ndarray, height: float) -> None:
    """A wall in perspective with rows of windows, fittings beside them, and masts on the roof."""
    width = height * rng.uniform(0.5, 1.6)
    axes = np.array([(width, rng.normal(0, 0.2) * width), (rng.normal(0, 0.07) * height, -height)])
    wall = rng.uniform(40, 220) * (1 - rng.uniform(0, 0.55) * np.array([1, rng.uniform(0.3, 1), 0]))

    def panels(corners: np.ndarray, size: np.ndarray, colour: np.ndarray) -> None:
        shapes = corners[:, None] + np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * size
        cv2.fillPoly(layer, list((foot + (shapes - (0.5, 0)) @ axes).astype(np.int32)), (*colour.tolist(), 255))

    for _ in range(rng.integers(4)):
        _mast(layer, rng, foot + (rng.uniform(-0.5, 0.5), 0.99) @ axes, rng.uniform(10, 70))
    panels(np.array([(0, -0.5)]), np.array([1, 1.5]), wall)
    panels(np.array([(-0.01, 0.98)]), np.array([1.02, 0.02]), wall * rng.uniform(0.4, 1.4))
    cell = 1 / np.ceil(np.array([width, height]) / rng.uniform(25, 110))
    grid = np.stack(np.meshgrid(np.arange(0, 0.999, cell[0]), np.arange(0, 0.999, cell[1])), -1).reshape(-1, 2)
    window, frame = cell * rng.uniform(0.3, 0.75, 2), 230 * paint(rng, white=0.5, black=0.2, grey=0.3)
    corners = grid + (cell - window) / 2
    panels(corners, window, frame)
    panes = rng.integers(1, 4)
    for pane, glass in np.ndindex(panes, 2):
        chosen = corners[rng.random(len(corners)) < (0.3 if glass else 1)] + window * ((pane + 0.1) / panes, 0.08)
        panels(chosen, window * (0.8 / panes, 0.84), rng.uniform(15, 60 + 110 * glass) * np.array([1.1, 1, 0.9]))
    for _ in range(3):
        chosen = grid[rng.random(len(grid)) < 0.25] + cell * rng.uniform(0, 0.7, 2)
        panels(chosen, cell * rng.uniform(0.05, 0.3, 2), 230 * paint(rng, white=0.4, black=0.35, grey=0.2))


def _wires(layer: np.ndarray, rng: np.random.Generator, foot: np.ndarray, height: float) -> None:
    along = np.linspace(0, 1, 24)
    drop = rng.normal(0, 0.3) * height * along + rng.uniform(0, 0.4) * height * along * (1 - along)
    colour = np.full(3, rng.uniform(15, 110))
    for wire in range(rng.integers(1, 4)):
        line = np.column_stack([along * layer.shape[1], foot[1] - height + drop + wire * rng.uniform(8, 30)])
        _strokes(layer, line[:-1], line[1:], colour, rng.uniform(1, 2.5))
        clamps = line[rng.random(len(line)) < 0.06]
        _strokes(layer, clamps, clamps + rng.normal(0, 4, 2), colour, rng.uniform(3, 7))


def add_skyline(image: np.ndarray, rng: np.random.Generator, count: int) -> np.ndarray:
    """The image behind `count` things that rise from its lower edge, or hang from above."""
    height, width = image.shape[:2]
    layer = np.zeros((height * _ZOOM, width * _ZOOM, 4), np.uint8)
    things = (_pylon, _building, _thicket, _broadleaf, _conifer, _sapling, _mast, _wires, _bough)
    for kind in np.sort(rng.choice(len(things), count, p=[0.08, 0.19, 0.12, 0.13, 0.18, 0.08, 0.1, 0.03, 0.09])):
        foot = rng.uniform((0, 1), (1, 1.1)) * (width, height) * _ZOOM
        things[kind](layer, rng, foot, rng.uniform(0.2, 1.1) * height * _ZOOM)
    layer = cv2.GaussianBlur(
        cv2.resize(layer, (width, height), interpolation=cv2.INTER_AREA), (3, 3), rng.uniform(0.3, 0.7)
    )
    opacity = 1 - rng.uniform(0, 0.6) ** 2  # the rest is haze
    stains = cv2.cvtColor(opacity * (1 + 0.12 * _noise(rng, width, height, 24, 3)), cv2.COLOR_GRAY2BGR)
    colour = cv2.multiply(cv2.cvtColor(layer, cv2.COLOR_BGRA2BGR), stains, dtype=cv2.CV_8U)
    cover = cv2.cvtColor(cv2.extractChannel(layer, 3), cv2.COLOR_GRAY2BGR)
    behind = cv2.subtract(image, cv2.multiply(image, cover, scale=opacity / 255))
    return cv2.add(behind, colour)


def at_dusk(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With black shadows, lit windows and signs, and lamps that glare."""
    levels = 255 * rng.uniform(0.25, 0.9) * np.linspace(0, 1, 256) ** rng.uniform(1.2, 2.5)
    image = cv2.LUT(image, levels.astype(np.uint8))
    for _ in range(rng.poisson(image.size / 3 / 200**2)):
        corner, pane = rng.integers(image.shape[1::-1]), rng.integers((3, 2), (20, 9))
        light = rng.uniform(90, 260) * rng.random(3) ** rng.choice([0.1, 1])
        for place in np.ndindex(*rng.integers(1, 4, 2)):
            start = corner + np.array(place) * (pane + 2)
            cv2.rectangle(image, start.tolist(), (start + pane - 1).tolist(), light.tolist(), cv2.FILLED)
    offsets = np.arange(-_GLARE, _GLARE, dtype=np.float32)
    for _ in range(rng.poisson(image.size / 3 / 110**2)):
        x, y = rng.integers(image.shape[1::-1])
        radius = np.exp(rng.uniform(0, 1.4))
        spread = (offsets[:, None] / radius) ** 2 + (offsets / radius / rng.uniform(1, 1.7)) ** 2
        glare = rng.uniform(100, 700) * (1 + spread) ** -rng.uniform(1.2, 2.5)
        behind = image[y : y + 2 * _GLARE, x : x + 2 * _GLARE]
        colour = rng.uniform((0.1, 0.4, 1), (1, 1, 1)) ** rng.uniform(0.3, 1.5)  # from sodium to white
        behind[:] = (behind + glare[: behind.shape[0], : behind.shape[1], None] * colour).clip(0, 255)
    return image
