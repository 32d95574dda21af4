"""Laying an earlier frame over the current one, so that what differs is what moved."""

import functools

import cv2
import numpy as np

_THUMBNAIL = 256  # the longest side on which the camera's motion is measured
_COLUMNS, _ROWS = 10, 8  # one landmark a cell, so that a clock or a drone has few votes
_LANDMARKS = 48
_REACH = 7  # of the patch by which a landmark is followed
_MIN_CORNER = 2e-5  # about half a grey level a pixel
_MIN_AGREEING, _MIN_AGREEING_SHARE = 8, 0.3
_TOLERANCE = 0.6  # thumbnail pixels
_WIDE = 0.3  # of the frame: landmarks that span less say too little about perspective
_BETTER = 0.7  # of a similarity's error, from which a homography is worth its freedom
_STILL = 0.15  # pixels of camera motion that are not worth a warp
_CUT_SHARE, _CUT_LEVELS = 0.6, 3  # of the scene's own contrast, and beyond that, what is left after a cut
_IDENTITY = np.eye(3)


class View:
    """A frame in `grey`, and a `thumbnail` that is `shrink` times smaller."""

    def __init__(self, image: np.ndarray) -> None:
        self.grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        self.thumbnail = self.grey
        self.shrink = 1
        while max(self.thumbnail.shape) > _THUMBNAIL:
            self.thumbnail = cv2.pyrDown(self.thumbnail)
            self.shrink *= 2

    @functools.cached_property
    def landmarks(self) -> np.ndarray:
        """[N, 2] corners in the thumbnail. Plain sky has none."""
        height, width = self.thumbnail.shape[0] // _ROWS, self.thumbnail.shape[1] // _COLUMNS
        if not height or not width:
            return np.zeros((0, 2), np.float32)
        strength = cv2.cornerMinEigenVal(self.thumbnail, 5)[: _ROWS * height, : _COLUMNS * width]
        cv2.rectangle(strength, (0, 0), self.thumbnail.shape[::-1], 0, 2 * _REACH)  # its patches are half made up
        cells = strength.reshape(_ROWS, height, _COLUMNS, width).swapaxes(1, 2).reshape(_ROWS * _COLUMNS, -1)
        places = cells.argmax(1)
        best = cells[np.arange(len(cells)), places]
        chosen = np.argsort(-best, kind="stable")[: min(_LANDMARKS, int((best > _MIN_CORNER).sum()))]
        x = chosen % _COLUMNS * width + places[chosen] % width
        y = chosen // _COLUMNS * height + places[chosen] // width
        return np.column_stack([x, y]).astype(np.float32)


def camera_motion(now: View, past: np.ndarray) -> np.ndarray:
    """The homography from `now`'s thumbnail to the thumbnail `past`. The identity where too little agrees."""
    if len(points := now.landmarks) < _MIN_AGREEING:
        return _IDENTITY
    moved, found, _ = cv2.calcOpticalFlowPyrLK(now.thumbnail, past, points, None, winSize=(2 * _REACH,) * 2)
    middle = (np.array(now.thumbnail.shape[::-1]) - 1) / 2
    kept = (found.ravel() > 0) & (np.abs(moved - middle) < middle - _REACH / 2).all(1)
    points, moved = points[kept], moved[kept]
    if len(points) < _MIN_AGREEING:
        return _IDENTITY
    similarity, agreeing = cv2.estimateAffinePartial2D(points, moved, ransacReprojThreshold=_TOLERANCE, maxIters=200)
    if similarity is None or agreeing.sum() < max(_MIN_AGREEING, _MIN_AGREEING_SHARE * len(points)):
        return _IDENTITY
    similarity = np.vstack([similarity, (0, 0, 1)])

    def error(motion: np.ndarray) -> float:
        distances = np.abs(cv2.perspectiveTransform(points[None], motion)[0] - moved).sum(1)
        return float(np.minimum(distances, _TOLERANCE).mean())

    if error(similarity) * now.shrink < 2 * _STILL:
        return similarity
    homography, agreeing = cv2.findHomography(points, moved, cv2.RANSAC, _TOLERANCE / 2, maxIters=100)
    if homography is None or error(homography) > _BETTER * error(similarity):
        return similarity
    spanned = cv2.contourArea(cv2.convexHull(points[agreeing.ravel() > 0]))
    return homography if spanned > _WIDE * now.thumbnail.size else similarity


def _warped(past: np.ndarray, now: np.ndarray, homography: np.ndarray) -> np.ndarray:
    """What `past` did not show is taken from `now`, and so has not moved."""
    height, width = now.shape
    corners = np.array([[(0, 0), (width, 0), (0, height), (width, height)]], np.float64)
    if np.abs(cv2.perspectiveTransform(corners, homography) - corners).max() < _STILL:
        return past
    options = dict(flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=cv2.BORDER_TRANSPARENT)
    if homography[2, :2].any():
        return cv2.warpPerspective(past, homography, (width, height), now.copy(), **options)
    return cv2.warpAffine(past, homography[:2], (width, height), now.copy(), **options)


def _exposure(now: np.ndarray, past: np.ndarray) -> tuple[float, float] | None:
    """The gain and offset that give the thumbnail `past` the tones of `now`. None if it shows another scene."""
    size = max(now.shape[1] // 6, 1), max(now.shape[0] // 6, 1)
    now, past = (cv2.resize(cv2.blur(x, (6, 6)), size).ravel().astype(np.float32) for x in (now, past))
    ranks = [len(now) // 10, len(now) * 9 // 10]
    spans = [float(np.ptp(np.sort(levels)[ranks])) + 8 for levels in (now, past)]  # flat frames say nothing of gain
    gain = min(max(spans[0] / spans[1], 0.7), 1.4)
    offset = float(np.sort(now - gain * past)[len(now) // 2])
    left = np.abs(now - gain * past - offset).mean()
    return None if left > _CUT_SHARE * np.abs(now - now.mean()).mean() + _CUT_LEVELS else (gain, offset)


def align(now: View, past: View) -> np.ndarray | None:
    """`past`'s grey levels as `now`'s camera would have seen them. None across a cut or a change of size."""
    if now.grey.shape != past.grey.shape:
        return None
    homography = camera_motion(now, past.thumbnail)
    if (exposure := _exposure(now.thumbnail, _warped(past.thumbnail, now.thumbnail, homography))) is None:
        return None
    gain, offset = exposure
    grey = past.grey
    if max(abs(offset), abs(255 * (gain - 1) + offset)) > 2:
        grey, thumbnail = (cv2.addWeighted(x, gain, x, 0, offset) for x in (grey, past.thumbnail))
        homography = camera_motion(now, thumbnail)  # the change of tone had misled it
    enlarge = np.diag([now.shrink, now.shrink, 1.0])
    return _warped(grey, now.grey, enlarge @ homography @ np.linalg.inv(enlarge))
