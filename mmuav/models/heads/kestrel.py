from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from mmuav.models.heads.patches import linear, patches
from mmuav.models.heads.point_head import PointHead
from mmuav.models.losses.adapting import build_loss, unreduced
from mmuav.registry import MODELS

_START_SIDE = 3.0  # strides


@MODELS.register_module()
class KestrelHead(PointHead):
    """A 1x1 for classes, and a small MLP on 3x3 patches for boxes, which runs only at candidates even in training.

    A box is its centre's offset and its log size, so it need not contain its point and can be under a stride wide.
    """

    def __init__(
        self,
        num_classes: int,
        in_channels: Sequence[int],
        strides: Sequence[int],
        width: int = 64,
        loss_l1: dict | None = None,
        **options: Any,
    ) -> None:
        super().__init__(num_classes, strides, **options)
        self.loss_l1 = build_loss("loss_l1", loss_l1, "mmuav.L1Loss", self.loss_weights[2], (torch.ones(2, 4),) * 2)
        self.box_branches = nn.ModuleList()
        for channels, stride in zip(in_channels, strides, strict=True):
            box = nn.Linear(width, 4)
            nn.init.normal_(box.weight, std=0.01)
            nn.init.zeros_(box.bias)
            self.box_branches.append(nn.Sequential(nn.Linear(9 * channels, width), nn.ReLU(), box))
            self.class_branches.append(nn.Sequential(self.class_layer(channels, stride)))

    def regress(self, index: int, level: Tensor, cells: Tensor) -> Tensor:
        first, activation, last = self.box_branches[index]
        rows = patches(level, cells, 3).reshape(-1, first.in_features)
        return linear(activation(linear(rows, first.weight, first.bias)), last.weight, last.bias)

    def decode(self, raw: Tensor) -> Tensor:
        centre, half = raw[:, :2], raw[:, 2:].clamp(-5.0, 5.0).exp() * (_START_SIDE / 2)
        return torch.cat([centre - half, centre + half], 1)

    def raw_losses(self, raw: Tensor, boxes: Tensor) -> dict[str, Tensor]:
        centre = (boxes[:, :2] + boxes[:, 2:]) / 2
        size = (boxes[:, 2:] - boxes[:, :2]).clamp(min=1e-2)
        errors = unreduced(self.loss_l1, raw, torch.cat([centre, (size / _START_SIDE).log()], 1))
        # A large box's centre matters less.
        return dict(loss_l1=(errors / torch.cat([size.clamp(min=1), torch.ones_like(size)], 1)).sum(1))
