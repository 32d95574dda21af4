"""What changes between frames and is no target: a shaky camera, leaves, cloud, insects, a clock, and noise."""

import cv2
import numpy as np

from mmuav.data.drawn.camera import compress
from mmuav.data.drawn.movement import Imprint, stamp
from mmuav.structures.boxes import intersection

_PIXELS = 128 * 128  # the area for which rates are given
_INSECTS, _CLOCKS = 0.25, 0.04
_FONTS = (cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_PLAIN, cv2.FONT_HERSHEY_DUPLEX)


def _field(rng: np.random.Generator, shape: tuple[int, ...], cell: float, channels: int = 1) -> np.ndarray:
    """Smooth noise with features about `cell` pixels wide."""
    coarse = rng.standard_normal((int(shape[0] / cell) + 2, int(shape[1] / cell) + 2, channels), np.float32)
    return cv2.resize(coarse, shape[::-1])


def _put(image: np.ndarray, change: np.ndarray, imprint: Imprint) -> None:
    """Into the present frame alone."""
    left, top = int(imprint.left), int(imprint.top)
    behind = image[top : top + imprint.levels.shape[0], left : left + imprint.levels.shape[1]]
    after = (behind + imprint.levels[: behind.shape[0], : behind.shape[1], None]).clip(0, 255).astype(np.uint8)
    change[:, top : top + behind.shape[0], left : left + behind.shape[1]] -= after[:, :, 1] - behind[:, :, 1].astype(
        int
    )
    behind[:] = after


def _insect(rng: np.random.Generator) -> np.ndarray:
    """Too near to be sharp, and too fast to be a spot."""
    canvas, heading = np.zeros((48, 48), np.float32), rng.uniform(0, np.pi)
    reach = rng.uniform(4, 18) * np.array([np.cos(heading), np.sin(heading)])
    cv2.line(canvas, (24 - reach).astype(int).tolist(), (24 + reach).astype(int).tolist(), 1, int(rng.integers(1, 5)))
    return cv2.GaussianBlur(canvas, (0, 0), rng.uniform(0.7, 2)) * rng.choice([-1, 1]) * rng.uniform(20, 160)


def _clock_faces(rng: np.random.Generator) -> list[np.ndarray]:
    """Now, and a moment before."""
    font, scale, level = _FONTS[rng.integers(len(_FONTS))], rng.uniform(0.3, 0.8), rng.choice([-200, 200, 200])
    text = f"{rng.integers(24):02}{rng.choice([':', '-', '.', ' '])}{rng.integers(60):02}:{rng.integers(6)}"
    digits = rng.integers(10, size=2) if rng.random() < 0.5 else [rng.integers(10)] * 2
    faces = [np.zeros((28, 128), np.uint8) for _ in digits]
    for face, digit in zip(faces, digits):
        cv2.putText(face, f"{text}{digit}", (2, 22), font, scale, 255, 1, cv2.LINE_AA)
    return [face * np.float32(level / 255) for face in faces]


def add_intruders(image: np.ndarray, change: np.ndarray, boxes: np.ndarray, rng: np.random.Generator) -> None:
    """Insects, each in one frame only, and a burnt-in clock that alignment has dragged along. Clear of `boxes`."""
    height, width = image.shape[:2]
    insects, clocks = rng.poisson(np.array([_INSECTS, _CLOCKS]) * height * width / _PIXELS)
    for looks in [*([_insect(rng)] for _ in range(insects)), *(_clock_faces(rng) for _ in range(clocks))]:
        left, top = rng.integers((max(width - 32, 1), max(height - 24, 1)))
        if intersection(np.array([[left, top, left + looks[0].shape[1], top + len(looks[0])]]), boxes).any():
            continue
        now, before = (Imprint(look, left, top) for look in (looks[0], looks[-1]))
        if len(looks) > 1:
            _put(image, change, now)
            pan = rng.normal(0, 6, 2) * (rng.random() < 0.5)
            for gap, plane in enumerate(change, 1):
                stamp(plane, before, 0.6, pan * gap / len(change))
        elif (frame := rng.integers(-1, len(change))) < 0:
            _put(image, change, now)
        else:
            stamp(change[frame], before)


def _flow(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """[H, W, 2]: leaves that tremble, cloud that drifts, or near things that slide past far ones."""
    where = (rng.uniform(1, 8) * (_field(rng, shape, rng.uniform(20, 90)) - rng.uniform(-0.6, 0.8))).clip(0, 1)
    if rng.random() < 0.5:
        return _field(rng, shape, rng.uniform(5, 24), 2) * (where * rng.exponential(1.0))[:, :, None]
    return where[:, :, None] * rng.normal(0, 1.6, 2).astype(np.float32)


def _grain(rng: np.random.Generator, shape: tuple[int, ...], coarse: bool) -> np.ndarray:
    stripes = 0.3 * rng.standard_normal(shape[1], np.float32)  # a sensor's columns differ
    return stripes + (1.5 * _field(rng, shape, 2) if coarse else rng.standard_normal(shape, np.float32))


def _glints(grey: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Fine detail that brightens or fades where it stands, as lamps, ripples and hot windows do."""
    where = _field(rng, grey.shape, 8)
    return (grey - cv2.blur(grey, (7, 7))) * (where - where.clip(-1, 1)) * np.float32(rng.uniform(0.5, 2))


def add_unrest(image: np.ndarray, change: np.ndarray, rng: np.random.Generator) -> None:
    """All that real video has and a still lacks: imperfect alignment, a restless scene, noise and compression."""
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype(np.float32)
    shake = rng.choice([0, 0.2, 0.7], p=[0.4, 0.45, 0.15])
    flow = _flow(rng, grey.shape) if rng.random() < 0.4 else None
    noise = 0 if rng.random() < 0.2 else min(0.3 + rng.exponential(1.3), 6)
    coarse, blurred, compressed, skipping, glinting = rng.random(5) < (0.5, 0.1, 0.2, 0.25, 0.3)
    grid = np.dstack([*np.indices(grey.shape, np.float32)[::-1]])
    own = np.rint(noise * _grain(rng, grey.shape, coarse))
    glints = _glints(grey, rng) if glinting else 0
    for gap, plane in enumerate(change, 1):
        past = grey + plane + glints * rng.uniform(0.3, 1)
        if shake or flow is not None:
            places = grid + rng.normal(0, shake, 2).astype(np.float32)
            places += 0 if flow is None else flow * np.float32(gap / len(change))
            past = cv2.remap(past, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        if blurred:
            past = cv2.GaussianBlur(past, (5, 5), rng.uniform(0.3, 1), sigmaY=rng.uniform(0.3, 1))
        if compressed:
            past = compress(past.clip(0, 255).round().astype(np.uint8), rng).astype(np.float32)
        unrest = past - grey - plane + noise * _grain(rng, grey.shape, coarse) - own + rng.normal(0, 0.6)
        # A codec repeats the blocks in which little happens.
        plane += unrest * (_field(rng, grey.shape, 16) > 0.2) if skipping else unrest
    cv2.add(image, cv2.merge([own] * 3), image, dtype=cv2.CV_8U)
