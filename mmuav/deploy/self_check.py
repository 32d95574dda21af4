"""An export against PyTorch, at sizes that it was not traced at."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch

from mmuav.errors import UserError
from mmuav.inference.backends import Backend
from mmuav.models.detector import UAVDetector
from mmuav.models.upstream import Upstream
from mmuav.structures.framing import Framing
from mmuav.structures.motion import with_motion

MAX_PIXELS_OFF, MAX_SCORE_OFF = 0.5, 2e-3
_COMPARED = 50


def _scene(width: int, height: int, planes: int) -> np.ndarray:
    """A textured sky with dark shapes from 8 px up, which were not there before."""
    rng = np.random.default_rng(0)
    image = cv2.resize(rng.integers(130, 220, (height // 24, width // 24, 3), np.uint8), (width, height))
    past = [image.copy()] * planes
    for side in (8, 8, 16, 40, 120):
        x, y = (int(rng.integers(side, limit - side)) for limit in (width, height))
        cv2.ellipse(image, (x, y), (side // 2, side // 4), 0, 0, 360, (30, 30, 30), cv2.FILLED)
    return Framing().pad(with_motion(image, past, Framing()))


def largest_difference(export: Sequence[np.ndarray], reference: Sequence[np.ndarray], floor: float, name: str) -> float:
    """In pixels, over the best of the reference's boxes that score above `floor`. Raises if the export is wrong."""
    (boxes, scores, labels), (theirs, their_scores, their_labels), worst = reference, export, 0.0
    if not all(np.isfinite(values).all() for values in (*export, *reference)):
        raise UserError(f"The export or its model gives numbers that are not finite on {name}, so it was not kept")
    # A box that ties with the last one under a cap may be in either list.
    for row in [row for row in (-scores).argsort()[:_COMPARED] if scores[row] > floor * 1.001]:
        alike = (np.abs(their_scores - scores[row]) < MAX_SCORE_OFF) & (their_labels == labels[row])
        worst = max(worst, float(np.abs(theirs[alike] - boxes[row]).max(1).min(initial=np.inf)))
    if worst > MAX_PIXELS_OFF:
        raise UserError(f"The export differs from PyTorch by {worst:.2f} px on {name}, so it was not kept")
    return worst


def _candidates(model: UAVDetector | Upstream, frame: np.ndarray) -> list[np.ndarray]:
    inputs = torch.from_numpy(frame)[None]
    if isinstance(model, UAVDetector):
        inputs = model.data_preprocessor(dict(inputs=inputs.permute(0, 3, 1, 2)))["inputs"]
    return [column.numpy() for column in model.candidates(model.scan(inputs), 0.0)]  # type: ignore[arg-type]


@torch.no_grad()
def compare(export: Backend, trained: UAVDetector | Upstream) -> float:
    """Our own models are taken as they were trained: not folded, and fed by their own preprocessor."""
    differences = []
    limit, side = export.spec.max_candidates, export.spec.input_side
    planes = len(export.spec.motion_gaps)
    frames = [_scene(1920, 1080, planes), _scene(288, 416, planes)]
    for frame in [cv2.resize(frame, (side, side)) for frame in frames] if side else frames:
        expected = _candidates(trained, frame)
        floor = np.sort(expected[1])[-limit] if len(expected[1]) >= limit else 0.0
        differences.append(largest_difference(export(frame, 0.0), expected, floor, export.name))
    return max(differences)
