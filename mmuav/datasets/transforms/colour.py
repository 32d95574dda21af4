"""Changes of colour and sharpness, on BGR bytes."""

from collections.abc import Sequence

import cv2
import numpy as np

_LEVELS = np.arange(256, dtype=np.float32)
_GREY = np.tile(np.array([0.114, 0.587, 0.299], np.float32), (3, 1))


def jitter_hsv(image: np.ndarray, gains: Sequence[float], rng: np.random.Generator) -> np.ndarray:
    """Turn the hue, and scale saturation and value, each by up to its gain."""
    hue, saturation, value = rng.uniform(-1, 1, 3) * gains
    table = np.stack([(_LEVELS + hue * 180) % 180, _LEVELS * (1 + saturation), _LEVELS * (1 + value)], 1)
    hsv = cv2.LUT(cv2.cvtColor(image, cv2.COLOR_BGR2HSV), table.clip(0, 255).astype(np.uint8)[None])
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)


def jitter_light(image: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    """Saturation, white balance, contrast and brightness as one affine map. Low contrast stands in for haze."""
    saturation, contrast, brightness, *balance = rng.uniform(-strength, strength, 6)
    mixing = _GREY + (1 + 0.8 * saturation) * (np.eye(3) - _GREY)
    mixing *= np.exp(0.4 * contrast + 0.1 * np.array(balance))[:, None]
    offset = 128 * (1 - np.exp(0.4 * contrast)) + 40 * brightness
    return cv2.transform(image, np.column_stack([mixing, np.full(3, offset)]))


def invert_contrast(image: np.ndarray) -> np.ndarray:
    """Dark for light about the mean brightness, with hues kept: a black drone becomes a white one on the same sky."""
    mean = _GREY @ np.array(cv2.mean(image)[:3])
    return cv2.transform(image, np.column_stack([np.eye(3) - 2 * _GREY, 2 * mean]))


def blur(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return cv2.GaussianBlur(image, (5, 5), rng.uniform(0.3, 1.1), sigmaY=rng.uniform(0.3, 1.1))
