"""Rain, fog, motion blur and low light. Sizes are in pixels, so a crop looks like a part of a whole frame."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import cv2
import numpy as np

from mmuav.errors import UserError
from mmuav.registry import TRANSFORMS

_LEVELS = np.arange(256, dtype=np.float32) / 255
_LUMA = np.array([0.114, 0.587, 0.299])
_GAMMA = 2.2
# Random bytes through this table are normal, at a tenth of the cost of drawing floats.
_NORMAL = np.array([NormalDist().inv_cdf((level + 0.5) / 256) for level in range(256)], np.float32)
_LONGEST_SMEAR = 15


def _desaturation(amount: float) -> np.ndarray:
    return (1 - amount) * np.eye(3) + amount * _LUMA


def _veiled(image: np.ndarray, opacity: np.ndarray, colour: np.ndarray) -> np.ndarray:
    """`image` behind a layer of one `colour`, whose `opacity` [H, W] is in bytes."""
    behind = cv2.multiply(image, cv2.merge([~opacity] * 3), scale=1 / 255)
    return cv2.add(behind, cv2.transform(opacity, colour[:, None] / 255))


def _billows(width: int, height: int, rng: np.random.Generator) -> np.ndarray:
    """Smooth noise about 0, with a value for every 8 pixels."""
    shape = np.array([height, width]) // 8 + 2
    total = np.zeros(shape, np.float32)
    for period, weight in ((32, 1.0), (12, 0.5), (5, 0.2)):
        coarse = rng.standard_normal(shape // period + 3, np.float32)
        smooth = cv2.resize(coarse, None, fx=period, fy=period, interpolation=cv2.INTER_CUBIC)
        top, left = rng.integers(period, size=2)
        total += weight * smooth[top : top + shape[0], left : left + shape[1]]
    return total


class _Condition:
    """Changes `results["img"]` with probability `prob`, at a `strength` from 0 to 1: a number, or a range to draw from.

    It has the interface of mmcv's `BaseTransform` but not the base, whose import would slow the start of every run.
    """

    def __init__(self, prob: float = 0.5, strength: float | Sequence[float] = (0.2, 0.8)) -> None:
        bounds = tuple(strength) if isinstance(strength, Sequence) else (strength, strength)
        numbers = all(isinstance(value, int | float) for value in (prob, *bounds))
        if not (numbers and len(bounds) == 2 and 0 <= prob <= 1 and 0 <= bounds[0] <= bounds[1] <= 1):
            raise UserError(
                f"{type(self).__name__} takes a prob from 0 to 1, and a strength or a (low, high) from 0 to 1, "
                f"not {prob!r} and {strength!r}"
            )
        self.prob = prob
        self.strength = bounds

    def apply(self, image: np.ndarray, strength: float, rng: np.random.Generator, results: dict) -> np.ndarray:
        """New BGR bytes. `image` may be a cache's, and is not written to."""
        raise NotImplementedError

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        if np.random.random() >= self.prob or not (strength := np.random.uniform(*self.strength)):
            return results
        rng = np.random.default_rng(np.random.randint(2**31))
        given = results["img"]
        image = given if given.dtype == np.uint8 else given.round().clip(0, 255).astype(np.uint8)
        is_grey = np.atleast_3d(image).shape[2] == 1
        image = self.apply(cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if is_grey else image, strength, rng, results)
        if is_grey:
            image = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).reshape(given.shape)
        results["img"] = image.astype(given.dtype, copy=False)
        return results

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        return self.transform(results)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(prob={self.prob}, strength={self.strength})"


@TRANSFORMS.register_module()
class Rain(_Condition):
    """Translucent streaks that slant with one wind, over a duller and hazier scene."""

    # Far, middle and near drops: streaks in 10,000 pixels at full strength, their length, and their opacity.
    _LAYERS = ((90, 9, 45), (28, 18, 75), (5, 36, 110))

    def apply(self, image: np.ndarray, strength: float, rng: np.random.Generator, results: dict) -> np.ndarray:
        height, width = image.shape[:2]
        wind = rng.uniform(-0.4, 0.4)
        exposure = rng.uniform(0.7, 1.4)
        streaks = np.zeros((height, width), np.uint8)
        for density, length, opacity in self._LAYERS:
            count = rng.poisson(strength * density * (width + 2 * length) * (height + 2 * length) / 10_000)
            centres = rng.uniform(-length, (width + length, height + length), (count, 2))
            angles = rng.normal(wind, 0.04, (count, 1))
            halves = np.hstack([np.sin(angles), np.cos(angles)]) * rng.uniform(0.3, 0.7, (count, 1)) * length * exposure
            ends = np.stack([centres - halves, centres + halves], 1) * 16
            cv2.polylines(streaks, ends.astype(np.int32), False, opacity, 1, cv2.LINE_AA, shift=4)
        opacities = cv2.convertScaleAbs(cv2.GaussianBlur(streaks, (3, 3), 0.6), alpha=0.8, beta=50 * strength)
        overcast = cv2.transform(image, _desaturation(0.5 * strength) * (1 - 0.35 * strength))
        return _veiled(overcast, opacities, np.array([1.0, 0.98, 0.96]) * rng.uniform(195, 225))


@TRANSFORMS.register_module()
class Fog(_Condition):
    """Koschmieder's law over an uneven depth. About a sixth of the contrast is left at full strength."""

    def apply(self, image: np.ndarray, strength: float, rng: np.random.Generator, results: dict) -> np.ndarray:
        height, width = image.shape[:2]
        depth = 1.8 * strength * np.exp(0.2 * _billows(width, height, rng))
        opacity = cv2.resize(cv2.convertScaleAbs(1 - np.exp(-depth), alpha=255), (width, height))
        airlight = rng.uniform(175, 230) * (1 + rng.uniform(-0.01, 0.03) * np.array([1, 0, -1]))
        return _veiled(cv2.GaussianBlur(image, (3, 3), 0.3 + 0.4 * strength), opacity, airlight)


def _shortest_side(results: dict) -> float:
    """Of the objects to be learnt, if the sample has labels."""
    boxes = results.get("gt_bboxes", ())
    boxes = np.asarray(getattr(boxes, "tensor", boxes)).reshape(-1, 4)
    ignored = np.asarray(results.get("gt_ignore_flags", np.zeros(len(boxes))), bool)
    return (boxes[~ignored, 2:] - boxes[~ignored, :2]).min(initial=np.inf)


@TRANSFORMS.register_module()
class MotionBlur(_Condition):
    """A straight smear in any direction, 15 pixels long at full strength.

    It is centred, and no longer than any side of `gt_bboxes`, so each object stays in its box.
    """

    def apply(self, image: np.ndarray, strength: float, rng: np.random.Generator, results: dict) -> np.ndarray:
        length = min(1 + (_LONGEST_SMEAR - 1) * strength, _shortest_side(results))
        angle = rng.uniform(0, np.pi)
        reach = int(length + 1) // 2
        y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
        along = np.abs(x * np.cos(angle) + y * np.sin(angle))
        across = np.abs(y * np.cos(angle) - x * np.sin(angle))
        kernel = ((length + 1) / 2 - along).clip(0, 1) * (1 - across).clip(0, 1)
        return cv2.filter2D(image, -1, kernel / kernel.sum(), borderType=cv2.BORDER_REPLICATE)


@TRANSFORMS.register_module()
class LowLight(_Condition):
    """Five stops less light at full strength, with a sensor's shot and read noise, and dusk's faded, bluer colour."""

    def apply(self, image: np.ndarray, strength: float, rng: np.random.Generator, results: dict) -> np.ndarray:
        light = _LEVELS**_GAMMA * 2 ** (-5 * strength)
        spread = strength * rng.uniform(0.7, 1.3) * np.sqrt(1e-3 * light + 2e-6)
        dimmed, above = (255 * linear ** (1 / _GAMMA) for linear in (light, light + spread))
        noise = cv2.LUT(np.frombuffer(rng.bytes(image.size), np.uint8).reshape(image.shape), _NORMAL)
        noise = cv2.GaussianBlur(noise, (3, 3), 0.5)  # demosaicing shares it between neighbours
        noise *= cv2.LUT(image, np.float32(above - dimmed))
        noise += cv2.LUT(image, np.float32(dimmed))
        balance = 1 + strength * rng.uniform(0, 0.15) * np.array([[1], [0], [-1]])
        return cv2.add(cv2.transform(noise, balance * _desaturation(0.5 * strength)), (0, 0, 0, 0), dtype=cv2.CV_8U)
