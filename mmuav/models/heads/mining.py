"""Where a training batch's background scored highest."""

from collections.abc import Sequence

import torch
from torch import Tensor

from mmuav.models.assigners.grid import Grid, cell_centres

HARD_NEGATIVES = "hard_negatives"  # a batch's samples ask for them under this key, and the loss gives them under it
KEPT = 64


def hard_negatives(scores: Tensor, grid: Grid, levels: Sequence[Tensor], strides: Sequence[int]) -> Tensor:
    """[N, 4]: the score, image, x and y of the points with the highest `scores` [P]."""
    points = scores.topk(min(KEPT, len(scores)), sorted=False).indices.sort().values
    places = [
        torch.cat([(cells // level[0, 0].numel())[:, None], cell_centres(level, cells, stride)], 1)
        for cells, level, stride in zip(grid.split(points), levels, strides)
    ]
    return torch.cat([scores[points, None], torch.cat(places)], 1)
