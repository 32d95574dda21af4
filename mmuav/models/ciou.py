import math

import torch
from torch import Tensor

_EPS = 1e-7


def complete_iou(first: Tensor, second: Tensor) -> Tensor:
    """CIoU (Zheng et al., 2020) of paired boxes [N, 4]: IoU less penalties for centre distance and aspect."""
    size1, size2 = first[:, 2:] - first[:, :2], second[:, 2:] - second[:, :2]
    shared = (torch.minimum(first[:, 2:], second[:, 2:]) - torch.maximum(first[:, :2], second[:, :2])).clamp(min=0)
    shared = shared[:, 0] * shared[:, 1]
    iou = shared / (size1[:, 0] * size1[:, 1] + size2[:, 0] * size2[:, 1] - shared + _EPS)
    hull = torch.maximum(first[:, 2:], second[:, 2:]) - torch.minimum(first[:, :2], second[:, :2])
    offset = (first[:, :2] + first[:, 2:] - second[:, :2] - second[:, 2:]) / 2
    distance = offset.square().sum(1) / (hull.square().sum(1) + _EPS)
    angles = [torch.atan(size[:, 0] / (size[:, 1] + _EPS)) for size in (size1, size2)]
    aspect = 4 / math.pi**2 * (angles[0] - angles[1]).square()
    return iou - distance - aspect * (aspect / (aspect - iou + 1 + _EPS)).detach()
