"""Boxes and magnified views, since a 9 px box cannot be seen."""

import colorsys
import re
from collections.abc import Sequence

import cv2
import numpy as np
from anyascii import anyascii

from mmuav.structures.boxes import intersection

_INSETS = 4
_JPEG_SIDE = 65_500  # the format's limit
_BEYOND_FONT = re.compile(r"[^\x00-\u017f\u0400-\u045f]+")  # OpenCV has Latin and Cyrillic letters


def colour_of(label: int) -> tuple[int, ...]:
    return tuple(round(255 * x) for x in colorsys.hsv_to_rgb((0.62 + 0.382 * label) % 1, 0.65, 1.0))


def _outline(image: np.ndarray, box: np.ndarray, colour: Sequence[int], thickness: int = 1) -> None:
    """Just outside the box, so that a tiny object stays visible."""
    x1, y1, x2, y2 = (box + np.array([-1, -1, 1, 1]) * thickness).round().astype(int).tolist()
    cv2.rectangle(image, (x1, y1), (x2, y2), colour, thickness)


def legible(text: str) -> str:
    """With the scripts that the font lacks, such as Chinese, spelt in Latin letters."""
    return _BEYOND_FONT.sub(lambda letters: anyascii(letters[0]), text)


def _caption(image: np.ndarray, text: str, x: int, y: int, colour: Sequence[int], scale: float) -> None:
    (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
    x, y = max(min(x, image.shape[1] - width - 2), 0), max(y, height + below + 1)
    cv2.rectangle(image, (x, y - height - below), (x + width + 2, y), colour, cv2.FILLED)
    cv2.putText(image, text, (x + 1, y - below + 1), cv2.FONT_HERSHEY_SIMPLEX, scale, (0, 0, 0), 1, cv2.LINE_AA)


def magnify(image: np.ndarray, box: np.ndarray, side: int, colour: Sequence[int] | None = None) -> np.ndarray:
    """A square view of the box and its surroundings, outlined if there is a `colour`."""
    scale = side / max(2.2 * float((box[2:] - box[:2]).max()), 32)
    shift = side / 2 - (box[:2] + box[2:]) / 2 * scale
    matrix = np.column_stack([np.eye(2) * scale, shift + (scale - 1) / 2])
    view = cv2.warpAffine(image, matrix, (side, side), borderValue=(114, 114, 114))
    if colour:
        _outline(view, box * scale + np.tile(shift, 2), colour)
    return view


def draw(
    image: np.ndarray, boxes: np.ndarray, labels: Sequence[int], captions: Sequence[str], insets: int = _INSETS
) -> np.ndarray:
    """A copy with every box, and the first few small ones magnified at the sides, where they hide no box."""
    drawn, (height, width) = image.copy(), image.shape[:2]
    side, scale = min(height, width) // 5, max(0.4, height / 1600)
    small = [i for i, box in enumerate(boxes) if (box[2:] - box[:2]).max() < side / 2][:insets]
    places = np.array([(x, y, x + side, y + side) for y in range(0, 5 * side, side or 1) for x in (width - side, 0)])
    free = [place for place in places.reshape(-1, 4) if not intersection(place, boxes).any()] if small else []
    for (left, top, _, _), index in zip(free, small):
        colour = colour_of(labels[index])
        drawn[top : top + side, left : left + side] = magnify(image, boxes[index], side)
        cv2.rectangle(drawn, (left, top), (left + side - 1, top + side - 1), colour, 2)
    for box, label, text in zip(boxes, labels, captions):
        _outline(drawn, box, colour_of(label), 1 + height // 900)
        _caption(drawn, legible(text), int(box[0]), int(box[1]) - 4, colour_of(label), scale)
    return drawn


def jpeg(image: np.ndarray, quality: int = 90) -> bytes:
    """Shrunk if a side is longer than JPEG allows."""
    if max(image.shape[:2]) > _JPEG_SIDE:
        scale = _JPEG_SIDE / max(image.shape[:2])
        image = cv2.resize(image, [max(int(side * scale), 1) for side in image.shape[1::-1]])
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
