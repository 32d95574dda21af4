"""Areas and overlaps of `[x1, y1, x2, y2]` boxes. Leading axes broadcast."""

import numpy as np


def area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def intersection(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    width = np.minimum(first[..., 2], second[..., 2]) - np.maximum(first[..., 0], second[..., 0])
    height = np.minimum(first[..., 3], second[..., 3]) - np.maximum(first[..., 1], second[..., 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    shared = intersection(first, second)
    return shared / np.maximum(area(first) + area(second) - shared, 1e-12)


def covered(boxes: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """The share of each box that lies in the region."""
    return intersection(boxes, regions) / np.maximum(area(boxes), 1e-12)


def to_xywh(boxes: np.ndarray) -> np.ndarray:
    return np.concatenate([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], axis=1)
