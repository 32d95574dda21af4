"""From a build, a pose and a light to pixels."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from mmuav.data.drawn.shapes import Build, Part, X, Y, Z, rotation

_SUBPIXEL_BITS = 4
_WHITEST = 450  # sunlit white overexposes, and so outshines the sky even where it covers part of a pixel
_RANGE = np.array([_WHITEST] * 3 + [1], np.float32)
_MARGIN = 4  # pixels around an object, for its blur


@dataclass(frozen=True)
class Pose:
    """Where an object's centre is in the image, its `scale` in pixels a unit, and its attitude in radians.

    `elevation` is how steeply the camera looks up at it, and `phase` is that of its wings or rotors.
    """

    x: float
    y: float
    scale: float
    yaw: float = 0.0
    pitch: float = 0.0
    roll: float = 0.0
    elevation: float = 0.0
    phase: float = 0.0


@dataclass(frozen=True)
class Light:
    """`sun` points at the sun, from a camera that looks along x. Strengths are BGR levels on a white surface."""

    sun: np.ndarray
    direct: np.ndarray
    ambient: np.ndarray


@dataclass(frozen=True)
class Sprite:
    """`layers` [H, W, 4] holds colour multiplied by opacity, then opacity from 0 to 1.

    Its top left corner lies at (`left`, `top`) in the image, and `box` is in the image's pixels.
    """

    layers: np.ndarray
    left: int
    top: int
    box: np.ndarray


def _colours(parts: list[Part], points: np.ndarray, light: Light) -> list[list[list[float]]]:
    """Each part's premultiplied BGRA bytes in shade and in the sun. A sheet's follows from the side that shows."""
    paints, flat = np.array([part.colour for part in parts]), np.array([part.kind == "sheet" for part in parts])
    normals = np.cross(points[:, 1] - points[:, 0], points[:, 2] - points[:, 0])
    normals *= -np.sign(normals[:, :1]) / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-9)
    facing = np.where(flat, (normals @ light.sun).clip(0), 0.6 - 0.4 * light.sun[0])
    colours = np.ones((2, len(parts), 4))
    colours[0, :, :3] = 0.8 * paints * light.ambient
    colours[1, :, :3] = paints * (light.ambient + facing[:, None] * light.direct)
    return (np.minimum(colours / _RANGE, 1) * [[255 * part.opacity] for part in parts]).tolist()


def _glow(layers: np.ndarray, centre: np.ndarray, radius: float, colour: np.ndarray) -> None:
    rows, columns = (np.arange(side, dtype=np.float32) + 0.5 for side in layers.shape[:2])
    falloff = np.outer(np.exp(-(((rows - centre[1]) / radius) ** 2)), np.exp(-(((columns - centre[0]) / radius) ** 2)))
    layers += falloff[:, :, None] * (np.append(300 * colour, 1) - layers)


def render(build: Build, pose: Pose, light: Light, smear: tuple[float, float] = (0, 0), blur: float = 0) -> Sprite:
    """`smear` is how far the object moves during the exposure, and `blur` the lens's sigma, both in pixels."""
    parts = build.parts(pose.phase)
    view = rotation(Y, pose.elevation) @ rotation(Z, pose.yaw) @ rotation(Y, pose.pitch) @ rotation(X, pose.roll)
    points = np.array([part.points for part in parts]) @ view.T  # [parts, points, (depth, left, up)]
    pixels = (pose.x, pose.y) - pose.scale * points[:, :, 1:]
    seen = pixels[[part.opacity > 0.15 for part in parts]].reshape(-1, 2)
    box = np.concatenate([seen.min(0) - np.abs(smear) / 4, seen.max(0) + np.abs(smear) / 4])
    margin = _MARGIN + math.ceil(math.hypot(*smear) / 2)
    corner = np.floor(pixels.min((0, 1))).astype(int) - margin
    width, height = np.ceil(pixels.max((0, 1))).astype(int) + margin - corner
    pixels -= corner

    shaded, sunlit = _colours(parts, points, light)
    # Filled polygons are half a pixel too fat, so small objects are drawn much enlarged.
    halvings = 3 if pose.scale < 7 else 2 if pose.scale < 24 else 1
    zoom = 2**halvings
    brightest = pixels[np.arange(len(parts)), (points @ light.sun).argmax(1)][:, None]
    outlines, highlights = (
        ((shape * zoom - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)
        for shape in (pixels, 0.7 * pixels + 0.3 * brightest)
    )
    canvas = np.zeros((height * zoom, width * zoom, 4), np.uint8)
    depths = points[:, :, 0].mean(1) + [100 * (part.kind == "blur") for part in parts]
    for index in np.argsort(-depths).tolist():
        part = parts[index]
        coats = [(outlines, shaded), (highlights, sunlit)] if part.kind == "solid" else [(outlines, sunlit)]
        for shapes, colours in coats:
            cv2.fillConvexPoly(canvas, cv2.convexHull(shapes[index]), colours[index], cv2.LINE_8, _SUBPIXEL_BITS)
    for _ in range(halvings):  # OpenCV halves far faster than it shrinks by more
        canvas = cv2.resize(canvas, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    layers = canvas * (_RANGE / 255)
    for part, shape in zip(parts, pixels):
        if part.kind == "lamp":
            _glow(layers, shape.mean(0), 0.4 + 0.6 * np.ptp(shape[:, 0]), part.colour)
    if any(smear):
        layers = cv2.filter2D(layers, -1, _streak(*smear))
    if blur:
        layers = cv2.GaussianBlur(layers, (0, 0), blur)
    return Sprite(layers, int(corner[0]), int(corner[1]), box)


def _streak(dx: float, dy: float) -> np.ndarray:
    radius = math.ceil(math.hypot(dx, dy) / 2)
    places = (radius + np.linspace(-0.5, 0.5, 8 * radius)[:, None] * (dy, dx)).round().astype(int)
    kernel = np.zeros((2 * radius + 1, 2 * radius + 1), np.float32)
    np.add.at(kernel, tuple(places.T), 1 / len(places))
    return kernel


def overlay(image: np.ndarray, sprite: Sprite, opacity: float = 1.0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A view of the image under the sprite, the change that drawing it makes there, and its opacity [H, W, 1]."""
    left, top = max(sprite.left, 0), max(sprite.top, 0)
    layers = sprite.layers[top - sprite.top :, left - sprite.left :]
    behind = image[top : top + layers.shape[0], left : left + layers.shape[1]]
    layers = layers[: behind.shape[0], : behind.shape[1]]
    change = opacity * (layers[:, :, :3] - layers[:, :, 3:] * behind)
    return behind, np.minimum(change, 255 - behind), layers[:, :, 3:]
