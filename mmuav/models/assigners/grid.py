"""The points at which a head predicts, found by arithmetic instead of by testing them all."""

from collections.abc import Sequence

import torch
from torch import Tensor

from mmuav.models.constants import constant


class Grid:
    """The cell centres of a batch's levels. A point is one integer; they run by level, image, row and column."""

    def __init__(self, levels: Sequence[Tensor], strides: Sequence[int]) -> None:
        device, batch = levels[0].device, len(levels[0])
        self.shapes = constant([(level.shape[3], level.shape[2]) for level in levels], device)
        self.strides = constant(strides, device, torch.float32)
        self.cells = self.shapes.prod(1)
        self.ends = (self.cells * batch).cumsum(0)
        self.starts = self.ends - self.cells * batch
        self.size = sum(level[:, 0].numel() for level in levels)

    def within(self, images: Tensor, low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
        """The points strictly inside rectangles, as (rectangle, point) pairs.

        `low` and `high` are corners [N, levels or 1, 2] in pixels, and `images` [N] says where each lies.
        """
        strides = self.strides[:, None]
        first = ((low / strides - 0.5).floor().long() + 1).clamp(min=0)
        spans = (torch.minimum((high / strides - 0.5).ceil().long(), self.shapes) - first).clamp(min=0).flatten(0, 1)
        counts = spans.prod(1)
        window = torch.repeat_interleave(counts)
        nth = torch.arange(len(window), device=window.device) - (counts.cumsum(0) - counts)[window]
        owner, level = window // len(self.strides), window % len(self.strides)
        corner, columns = first.flatten(0, 1)[window], spans[window, 0]
        cell = (corner[:, 1] + nth // columns) * self.shapes[level, 0] + corner[:, 0] + nth % columns
        return owner, self.starts[level] + images[owner] * self.cells[level] + cell

    def touching(self, images: Tensor, boxes: Tensor) -> Tensor:
        """The points whose cells touch `boxes` [N, 4]."""
        if not len(boxes):
            return images
        margin = self.strides[:, None] / 2
        return self.within(images, boxes[:, None, :2] - margin, boxes[:, None, 2:] + margin)[1]

    def points_of(self, image: int) -> Tensor:
        firsts = (self.starts + image * self.cells).tolist()
        ranges = [torch.arange(first, first + count) for first, count in zip(firsts, self.cells.tolist())]
        return torch.cat(ranges).to(self.strides.device)

    def split(self, points: Tensor) -> list[Tensor]:
        """Sorted points, as indices within each level."""
        parts = points.tensor_split(torch.searchsorted(points, self.ends[:-1]).tolist())
        return [part - start for part, start in zip(parts, self.starts)]


def cell_centres(level: Tensor, cells: Tensor, stride: int) -> Tensor:
    """The x, y in pixels [N, 2] of `cells`, which index `level` [B, C, H, W] by image, row and column."""
    height, width = level.shape[2], level.shape[3]
    rows = torch.div(cells, width, rounding_mode="trunc")
    return (torch.stack([cells - rows * width, rows.fmod(height)], 1).float() + 0.5) * stride
