"""Task-aligned assignment (Feng et al., 2021) over (box, point) pairs, so memory follows the boxes' areas."""

import torch
from torch import Tensor

from mmuav.models.assigners.base import Assigner, Candidates, Positives, Predictions
from mmuav.models.assigners.grid import Grid
from mmuav.models.losses.ciou import complete_iou
from mmuav.models.samples import GroundTruth
from mmuav.registry import TASK_UTILS


def rank_within(groups: Tensor, values: Tensor) -> Tensor:
    """Each value's place in its group, 0 for the largest. Ties go to the earlier one."""
    order = values.argsort(descending=True, stable=True)
    sorted_groups, by_group = groups[order].sort(stable=True)
    places = torch.arange(len(groups), device=groups.device) - torch.searchsorted(sorted_groups, sorted_groups)
    return torch.empty_like(places).index_put_((order[by_group],), places)


def _largest(groups: Tensor, values: Tensor, count: int) -> Tensor:
    return values.new_zeros(count).scatter_reduce_(0, groups, values, "amax")[groups]


@TASK_UTILS.register_module()
class TaskAlignedAssigner(Assigner):
    """Gives each box the `topk` points with the best score^alpha x overlap^beta, and each point at most one box.

    Sides under `min_side` grow to it while looking for points. A point more than `reach` strides from one of
    the box's sides cannot predict it and is passed over, except on the coarsest level. Each box keeps one point
    of its own, weighing at least `min_weight`. With no `reach` and no `min_weight` this is ultralytics' rule.
    """

    def __init__(
        self,
        topk: int = 10,
        alpha: float = 0.5,
        beta: float = 6.0,
        min_side: float = 16.0,
        reach: float | None = 15.0,
        min_weight: float = 0.1,
    ) -> None:
        self.topk = topk
        self.alpha = alpha
        self.beta = beta
        self.min_side = min_side
        self.reach = reach
        self.min_weight = min_weight

    def candidates(self, grid: Grid, truth: GroundTruth) -> Candidates:
        objects, points = self.pairs(grid, truth.images, truth.boxes)
        points, rows = points.unique(return_inverse=True)
        return Candidates(points, objects, rows)

    def assign(self, grid: Grid, truth: GroundTruth, candidates: Candidates, predicted: Predictions) -> Positives:
        objects, rows = candidates.objects, candidates.rows
        assert objects is not None and rows is not None
        boxes = truth.boxes[objects]
        scores = predicted.logits[rows, truth.labels[objects]].sigmoid()
        overlaps = complete_iou(boxes, predicted.boxes[rows])
        distances = ((boxes[:, :2] + boxes[:, 2:]) / 2 - predicted.centres[rows]).norm(dim=1)
        chosen, weights = self.select(objects, rows, scores, overlaps, distances, len(truth.boxes))
        return Positives(rows[chosen], objects[chosen], weights)

    def pairs(self, grid: Grid, images: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
        """The (box, point) pairs worth scoring, for `boxes` [N, 4] in `images` [N]. Empty for no boxes."""
        centre = (boxes[:, None, :2] + boxes[:, None, 2:]) / 2
        half = (boxes[:, None, 2:] - boxes[:, None, :2]) / 2
        looking = half.clamp(min=self.min_side / 2)
        if self.reach:
            strides = grid.strides[:, None]
            slack = self.reach * strides - half
            slack[:, -1] = torch.inf
            # On the finest level that reaches a box, look across more than a cell, so as not to fall between points.
            finest = (slack.amin(2, keepdim=True) > strides / 2).cumsum(1) == 1
            looking = torch.minimum(torch.maximum(looking, finest * (strides + 1) / 2), slack)
        return grid.within(images, centre - looking, centre + looking)

    def select(
        self, owners: Tensor, points: Tensor, scores: Tensor, overlaps: Tensor, distances: Tensor, boxes: int
    ) -> tuple[Tensor, Tensor]:
        """Which pairs are positive, as indices, and their weights. Every tensor has one entry a pair.

        `owners` are below `boxes`; `points` are numbered from 0 without gaps; `distances` run to the box's centre.
        """
        overlaps = overlaps.clamp(min=0)
        fitness = scores.pow(self.alpha) * overlaps.pow(self.beta)
        # Early on no prediction overlaps a tiny box. Then the nearest point is the best.
        rank = rank_within(owners, torch.where(fitness > 0, fitness, -distances))
        chosen = (rank < self.topk) & (fitness > 0)
        contested = torch.zeros_like(points).index_add_(0, points, chosen.long())[points] > 1
        chosen = torch.where(contested, rank_within(points, overlaps) == 0, chosen)
        reserved = torch.zeros_like(chosen)
        if self.min_weight:
            reserved, taken = _reserve(owners, points, rank, overlaps, boxes)
            chosen = reserved | (chosen & ~taken[points])
        (chosen,) = chosen.nonzero(as_tuple=True)
        owners, fitness = owners[chosen], fitness[chosen]
        weights = fitness * _largest(owners, overlaps[chosen], boxes) / (_largest(owners, fitness, boxes) + 1e-9)
        return chosen, torch.maximum(weights, reserved[chosen] * self.min_weight)


def _reserve(owners: Tensor, points: Tensor, rank: Tensor, overlaps: Tensor, boxes: int) -> tuple[Tensor, Tensor]:
    """One pair a box, no two at the same point, as masks over pairs and points. Losers try their next best."""
    reserved, taken = (torch.zeros_like(owners, dtype=torch.bool) for _ in range(2))
    served = reserved.new_zeros(boxes)
    (bids,) = (rank == 0).nonzero(as_tuple=True)
    while len(bids):
        won = bids[rank_within(points[bids], overlaps[bids]) == 0]
        reserved.index_fill_(0, won, True)
        taken.index_fill_(0, points[won], True)
        served.index_fill_(0, owners[won], True)
        if len(won) == len(bids):
            break
        (open_pairs,) = (~served[owners] & ~taken[points]).nonzero(as_tuple=True)
        bids = open_pairs[rank_within(owners[open_pairs], -rank[open_pairs]) == 0]
    return reserved, taken
