"""What cameras do that a detector may take for an object: changes of exposure, and burnt-in text."""

import cv2
import numpy as np

_JUMP = 16  # grey levels, in brightness or in colourfulness
_SETTLING = 2.0  # seconds
_MARGIN = 0.15  # of the picture's height, above and below
_GLYPHS = 5  # the fewest in a line of text
_INK = (25, 70, 140)  # grey levels by which a stroke may stand out


class Lighting:
    """Tells when the whole picture has just changed, as when a camera switches to infrared."""

    def __init__(self) -> None:
        self._usual: np.ndarray | None = None
        self._seconds = 0.0
        self._changed = -np.inf

    def is_changing(self, image: np.ndarray, seconds: float) -> bool:
        step = max(image.shape[1] // 32, 1)
        sample = image[::step, ::step]
        look = np.array([sample.mean(), np.ptp(sample, axis=2).mean()])
        if self._usual is None or np.abs(look - self._usual).max() > _JUMP:
            self._changed = -np.inf if self._usual is None else seconds
            self._usual = look
        self._usual += (look - self._usual) * min(seconds - self._seconds, 1)
        self._seconds = seconds
        return seconds - self._changed < _SETTLING


def _text_lines(ink: np.ndarray, least_height: int) -> list[np.ndarray]:
    """Boxes of rows of upright marks that share a baseline, and stand close together."""
    left, top, width, height, _ = cv2.connectedComponentsWithStats(ink)[2][1:].T
    glyphs = np.flatnonzero((height >= least_height) & (width < 4 * height))[:500]
    lines = []
    for glyph in glyphs:
        size = height[glyph]
        level = (abs(top + height - top[glyph] - size) <= size / 8 + 0.5) & (abs(height - size) <= size / 3)
        row = glyphs[level[glyphs]]
        row = row[np.argsort(left[row])]
        gaps = left[row[1:]] - (left + width)[row[:-1]]
        word = next(part for part in np.split(row, np.flatnonzero(gaps > 2.5 * size) + 1) if glyph in part)
        span = (left + width)[word].max() - left[word[0]]
        if len(word) >= _GLYPHS and width[word].sum() > 0.4 * span and np.median(width[word] / height[word]) < 1.2:
            lines.append(np.array([left[word[0]], top[glyph], left[word[0]] + span, top[glyph] + size]))
    return lines


def is_burnt_in_text(image: np.ndarray, box: np.ndarray) -> bool:
    """Whether the box's centre is on a line of text in the top or bottom margin, where cameras put their clock."""
    height, width = image.shape[:2]
    x, y = (box[:2] + box[2:]) / 2
    if _MARGIN * height < y < (1 - _MARGIN) * height:
        return False
    reach = max(height // 12, 24)
    left, top = max(int(x) - 4 * reach, 0), max(int(y) - reach, 0)
    grey = cv2.cvtColor(image[top : int(y) + reach, left : min(int(x) + 4 * reach, width)], cv2.COLOR_BGR2GRAY)
    stroke = np.ones((max(height // 60, 7) | 1,) * 2, np.uint8)
    strokes = [cv2.morphologyEx(grey, operation, stroke) for operation in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT)]
    # Light text, dark text, and white text with an outline.
    for ink in [*(contrast > least for contrast in strokes for least in _INK), grey > 220]:
        for x1, y1, x2, y2 in _text_lines(ink.astype(np.uint8), max(height // 120, 5)):
            size = y2 - y1
            if x1 - size <= x - left <= x2 + size and y1 - size / 2 <= y - top <= y2 + size / 2:
                return True
    return False
