"""What a camera does to a photo and to the objects on it alike."""

import cv2
import numpy as np

from mmuav.structures.framing import resize

_GRAIN = 256  # the largest side of a tile of noise


def reframe(photo: np.ndarray, rng: np.random.Generator, width: int, height: int) -> np.ndarray:
    """A shifted, tilted and perhaps mirrored view at about the photo's own scale, with mirrored margins."""
    scale = np.exp(rng.uniform(np.log(0.6), np.log(1.35)))
    if scale < 1:
        photo = resize(photo, max(round(photo.shape[1] * scale), 1), max(round(photo.shape[0] * scale), 1))
    step, tilt = 1 / max(scale, 1), rng.normal(0, 0.1)
    axes = step * np.array([(np.cos(tilt), -np.sin(tilt)), (np.sin(tilt), np.cos(tilt))]) * (rng.choice([-1, 1]), 1)
    extent, view = np.array(photo.shape[1::-1]), np.array([width, height])
    centre = extent / 2 + rng.uniform(-0.5, 0.5, 2) * np.abs(extent - step * view)
    matrix = np.column_stack([axes, centre - axes @ view / 2])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(photo, matrix, (width, height), flags=flags, borderMode=cv2.BORDER_REFLECT_101)


def weather(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Duller colours and haze."""
    saturation, haze = rng.uniform(0.4, 1.0), rng.uniform(0, 0.6) ** 2
    mixing = (1 - haze) * (saturation * np.eye(3) + (1 - saturation) / 3)
    return cv2.transform(image, np.column_stack([mixing, haze * rng.uniform(60, 220) * np.array([1.1, 1, 0.92])]))


def compress(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    encoded = cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 93))))[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED))


def develop(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Soft focus or sharpening, exposure, sensor noise and compression."""
    lens = rng.random()
    if lens < 0.25:
        image = cv2.GaussianBlur(image, (5, 5), rng.uniform(0.4, 0.9))
    elif lens < 0.6:
        amount = rng.uniform(0.2, 1.0)
        image = cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (5, 5), rng.uniform(0.8, 1.5)), -amount, 0)
    exposure = rng.uniform(0.35, 0.8) if rng.random() < 0.15 else rng.uniform(0.85, 1.15)
    levels = 255 * exposure * np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.2))
    image = cv2.LUT(image, levels.clip(0, 255).astype(np.uint8))
    if rng.random() < 0.5:
        height, width = image.shape[:2]
        side = min(max(height, width) // 2, _GRAIN)
        grain = (rng.uniform(0.7, 4) * rng.standard_normal((side, side, 3), np.float32)).round().astype(np.int8)
        noise = np.tile(grain, (height // side + 1, width // side + 1, 1))[:height, :width]
        image = cv2.add(image, noise, dtype=cv2.CV_8U)
    return compress(image, rng) if rng.random() < 0.6 else image
