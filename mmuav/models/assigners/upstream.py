"""MMDetection's and MMYOLO's assigners, which see every point of an image, behind our heads' interface."""

import inspect
from collections.abc import Iterator
from typing import Any

import torch
from mmengine.structures import InstanceData
from torch import Tensor, nn

from mmuav.errors import UserError
from mmuav.models.assigners.base import Assigner, Candidates, Positives, Predictions
from mmuav.models.assigners.grid import Grid
from mmuav.models.building import build_part
from mmuav.models.losses.ciou import paired_iou
from mmuav.models.samples import GroundTruth
from mmuav.registry import TASK_UTILS

_ANCHOR_SIDE = 5  # strides, as MMYOLO's ATSS has it
_MIN_WEIGHT = 0.1


class _Dense(Assigner):
    """A positive weighs what upstream says, or else its box's IoU."""

    def __init__(self, upstream: Any) -> None:
        self.upstream = upstream

    def candidates(self, grid: Grid, truth: GroundTruth) -> Candidates:
        return Candidates(torch.arange(grid.size, device=grid.strides.device))

    def match(self, grid: Grid, own: InstanceData, predicted: Predictions) -> tuple[Tensor, Tensor | None]:
        """For each point of one image: its object from 1, 0 for background or -1 for neither; and any weights."""
        raise NotImplementedError

    def _images(self, grid: Grid, truth: GroundTruth, predicted: Predictions) -> Iterator[tuple[Tensor, ...]]:
        for image in truth.images.unique().tolist():
            points = grid.points_of(image)
            (objects,) = (truth.images == image).nonzero(as_tuple=True)
            own = InstanceData(bboxes=truth.boxes[objects], labels=truth.labels[objects])
            matches, weights = self.match(grid, own, Predictions(*(column[points] for column in predicted)))
            positive = matches > 0
            rows, objects = points[positive], objects[matches[positive] - 1]
            overlaps = paired_iou(predicted.boxes[rows], truth.boxes[objects]).clamp(min=_MIN_WEIGHT)
            yield rows, objects, overlaps if weights is None else weights[positive], points[matches < 0]

    def assign(self, grid: Grid, truth: GroundTruth, candidates: Candidates, predicted: Predictions) -> Positives:
        none = candidates.points[:0]
        parts = [(none, none, none.float(), none), *self._images(grid, truth, predicted)]
        return Positives(*(torch.cat(column) for column in zip(*parts)))


def _cells(predicted: Predictions) -> Tensor:
    return torch.cat([predicted.centres, predicted.strides, predicted.strides], 1)


class _FromMMDetection(_Dense):
    def match(self, grid: Grid, own: InstanceData, predicted: Predictions) -> tuple[Tensor, Tensor | None]:
        from mmdet.models.task_modules import DynamicSoftLabelAssigner, SimOTAAssigner

        half = predicted.strides * _ANCHOR_SIDE / 2
        anchors = torch.cat([predicted.centres - half, predicted.centres + half], 1)
        takes_logits = isinstance(self.upstream, DynamicSoftLabelAssigner)
        takes_cells = takes_logits or isinstance(self.upstream, SimOTAAssigner)
        instances = InstanceData(
            priors=_cells(predicted) if takes_cells else anchors,
            bboxes=predicted.boxes,
            scores=predicted.logits if takes_logits else predicted.logits.sigmoid(),
        )
        if getattr(self.upstream, "alpha", 0) is None:  # plain ATSS, which warns of anything but anchors
            instances = InstanceData(priors=anchors)
        levels = _level_sizes(self.upstream.assign, grid)
        return self.upstream.assign(pred_instances=instances, gt_instances=own, **levels).gt_inds, None


class _FromMMYOLO(_Dense):
    def match(self, grid: Grid, own: InstanceData, predicted: Predictions) -> tuple[Tensor, Tensor | None]:
        from mmyolo.models.task_modules.assigners.batch_dsl_assigner import BatchDynamicSoftLabelAssigner

        inputs = dict(
            pred_bboxes=predicted.boxes[None],
            priors=_cells(predicted),
            gt_labels=own.labels[None, :, None].float(),
            gt_bboxes=own.bboxes[None],
            pad_bbox_flag=torch.ones_like(own.bboxes[None, :, :1]),
        )
        takes_logits = isinstance(self.upstream, BatchDynamicSoftLabelAssigner)
        scores = predicted.logits if takes_logits else predicted.logits.sigmoid()
        result = self.upstream(**inputs, **_level_sizes(self.upstream.forward, grid) or dict(pred_scores=scores[None]))
        weights = result["assign_metrics"][0] if takes_logits else result["assigned_scores"][0].sum(1)
        # It gives each point's box and label, not its object's index.
        (positive,) = (weights > 0).nonzero(as_tuple=True)
        same_box = (result["assigned_bboxes"][0, positive, None] == own.bboxes).all(2)
        same_label = result["assigned_labels"][0, positive, None] == own.labels
        matches = torch.zeros_like(weights, dtype=torch.long)
        matches[positive] = (same_box & same_label).byte().argmax(1) + 1
        return matches, weights


def _level_sizes(function: Any, grid: Grid) -> dict[str, list[int]]:
    asked = "num_level_priors" in inspect.signature(function).parameters
    return dict(num_level_priors=grid.cells.tolist()) if asked else {}


def build_assigner(config: dict, num_classes: int) -> Assigner:
    built = build_part({"type": "mmuav.TaskAlignedAssigner", **config}, TASK_UTILS, num_classes=num_classes)
    if isinstance(built, Assigner):
        return built
    adapted = _FromMMYOLO(built) if isinstance(built, nn.Module) else _FromMMDetection(built)
    try:
        _try(adapted, num_classes)
    except (TypeError, AttributeError, KeyError, AssertionError) as error:
        raise UserError(f"The assigner {config['type']} is not for a dense, anchor-free head: {error}") from error
    return adapted


def _try(assigner: _Dense, num_classes: int) -> None:
    grid = Grid([torch.zeros(1, 1, 8, 8)], [8])
    centres = torch.cartesian_prod(*[torch.arange(4.0, 64, 8)] * 2)
    boxes = torch.cat([centres - 8, centres + 8], 1)
    own = InstanceData(bboxes=boxes[27:28], labels=torch.zeros(1, dtype=torch.long))
    assigner.match(grid, own, Predictions(torch.zeros(64, num_classes), boxes, centres, torch.full((64, 1), 8.0)))
