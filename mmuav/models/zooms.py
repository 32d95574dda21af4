"""A model trained on crops has seen no object longer than `largest`. It finds those in shrunken copies of a frame."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mmuav.models.samples import above

_MULTIPLE = 32
_HANDOVER = 0.8  # of `largest`: from this length on, the next zoom reports an object too, and merging decides


def _shrink(images: Tensor, factor: int) -> Tensor:
    """The mean of each square. Exports take it as a convolution: OpenVINO pads a pooling's 3 channels to 16."""
    if not torch.jit.is_tracing():
        return F.avg_pool2d(images, factor)
    kernel = np.eye(int(images.shape[1]))[:, :, None, None] * np.full((factor, factor), factor**-2.0)
    return F.conv2d(images, images.new_tensor(kernel), stride=factor)


def _pad(images: Tensor, multiple: int, colour: Sequence[float]) -> Tensor:
    below, right = ((multiple - side % multiple) % multiple for side in images.shape[2:])
    if len(set(colour)) == 1:
        return F.pad(images, (0, right, 0, below), value=colour[0])
    planes = [F.pad(plane, (0, right, 0, below), value=value) for plane, value in zip(images.split(1, 1), colour)]
    return torch.cat(planes, 1)


def zoomed(
    images: Tensor, zooms: Sequence[int], padding: Sequence[float], multiple: int = _MULTIPLE
) -> Iterator[Tensor]:
    """`images` [B, C, H, W] shrunk by each of `zooms`, and padded to a `multiple` with the colour `padding`."""
    for before, zoom in zip([1, *zooms], zooms):
        if zoom > 1:
            images = _pad(_shrink(images, zoom // before), multiple, padding)
        yield images


def join_zooms(
    found: Sequence[Sequence[Tensor]], zooms: Sequence[int], largest: float, score_thr: Tensor | float
) -> tuple[Tensor, ...]:
    """Boxes [N, 4], scores [N] and labels [N] in the frame's pixels, from those `found` at each zoom."""
    parts = []
    for before, zoom, (boxes, scores, labels) in zip([0, *zooms], zooms, found):
        if zoom > 1:
            boxes = boxes * zoom
            sides = torch.maximum(boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1])
            scores = scores * (sides > _HANDOVER * largest * before).to(scores.dtype)
        parts.append((boxes, scores, labels))
    return above([torch.cat(column) for column in zip(*parts)], score_thr)
