"""How a frame becomes the network's input, and how boxes come back."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from mmuav.errors import UserError
from mmuav.structures.boxes import area
from mmuav.structures.detections import Detections

PAD_VALUE = 114


def round_up(value: float, multiple: int) -> int:
    return int(-(-value // multiple) * multiple)


def resize(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Bilinear, or by area when shrinking so far that bilinear would step over a tiny object."""
    if image.shape[:2] == (height, width):
        return image
    while image.shape[1] > 2 * width and image.shape[0] > 2 * height:
        # Halving is several times faster than OpenCV's area filter at any other ratio.
        image = cv2.resize(image, ((image.shape[1] + 1) // 2, (image.shape[0] + 1) // 2))
    return cv2.resize(image, (width, height))


@dataclass(frozen=True)
class Framing:
    """Scale the long side to `size`, but enlarge by at most `max_zoom`; pad right and below to a `multiple`.

    With no `size`, frames keep their own. Padding never moves the origin, so boxes come back by scale alone.
    """

    size: int | None = None
    max_zoom: float | None = None
    multiple: int = 32

    def __post_init__(self) -> None:
        if self.size is not None and not 32 <= self.size <= 16384:
            raise UserError(f"The working size must be from 32 to 16384 pixels, not {self.size}")

    def scaled_size(self, width: int, height: int) -> tuple[int, int]:
        scale = self.size / max(width, height) if self.size else 1.0
        scale = min(scale, self.max_zoom or scale)
        return max(round(width * scale), 1), max(round(height * scale), 1)

    def scale(self, image: np.ndarray) -> np.ndarray:
        return resize(image, *self.scaled_size(image.shape[1], image.shape[0]))

    def pad(self, image: np.ndarray, width: int = 0, height: int = 0) -> np.ndarray:
        """Pad to the multiple, and to at least `width` by `height`."""
        below = round_up(max(image.shape[0], height), self.multiple) - image.shape[0]
        right = round_up(max(image.shape[1], width), self.multiple) - image.shape[1]
        return cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_CONSTANT, value=(PAD_VALUE,) * 4)


def to_source(found: Detections, scale: tuple[float, float], width: int, height: int) -> Detections:
    """In the pixels of the `width` by `height` frame that was scaled by `scale` (x, y). Boxes on the padding go."""
    boxes = np.clip(found.boxes / np.array([*scale, *scale], np.float32), 0, np.array([width, height] * 2, np.float32))
    return replace(found, boxes=boxes)[area(boxes) > 0]
