import math

import torch
from torch import Tensor

from mmuav.models.losses.base import Loss
from mmuav.registry import MODELS

_EPS = 1e-7


def sizes(boxes: Tensor) -> Tensor:
    return boxes[:, 2:] - boxes[:, :2]


def centre_offsets(first: Tensor, second: Tensor) -> Tensor:
    return (first[:, :2] + first[:, 2:] - second[:, :2] - second[:, 2:]) / 2


def paired_iou(first: Tensor, second: Tensor) -> Tensor:
    """[N], of paired boxes [N, 4]."""
    shared = (torch.minimum(first[:, 2:], second[:, 2:]) - torch.maximum(first[:, :2], second[:, :2])).clamp(min=0)
    shared, area1, area2 = (size[:, 0] * size[:, 1] for size in (shared, sizes(first), sizes(second)))
    return shared / (area1 + area2 - shared + _EPS)


def squared_hull_diagonal(first: Tensor, second: Tensor) -> Tensor:
    hull = torch.maximum(first[:, 2:], second[:, 2:]) - torch.minimum(first[:, :2], second[:, :2])
    return hull.square().sum(1) + _EPS


def complete_iou(first: Tensor, second: Tensor) -> Tensor:
    """CIoU (Zheng et al., 2020): IoU less penalties for centre distance and aspect."""
    iou = paired_iou(first, second)
    distance = centre_offsets(first, second).square().sum(1) / squared_hull_diagonal(first, second)
    angles = [torch.atan(size[:, 0] / (size[:, 1] + _EPS)) for size in (sizes(first), sizes(second))]
    aspect = 4 / math.pi**2 * (angles[0] - angles[1]).square()
    return iou - distance - aspect * (aspect / (aspect - iou + 1 + _EPS)).detach()


@MODELS.register_module()
class CIoULoss(Loss):
    """1 - CIoU. MMDetection's leaves the aspect out below an IoU of 0.5; the papers' models were trained with it."""

    def unreduced(self, pred: Tensor, target: Tensor) -> Tensor:
        return 1 - complete_iou(pred, target)
