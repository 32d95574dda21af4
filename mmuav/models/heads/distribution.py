from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from mmuav.models.constants import constant
from mmuav.models.heads.point_head import PointHead
from mmuav.models.losses.adapting import build_loss, unreduced


class DistributionHead(PointHead):
    """Predicts each side's distance as a distribution over `bins` strides (Li et al., 2020)."""

    bins: int

    def __init__(self, num_classes: int, strides: Sequence[int], loss_dfl: dict | None, **options: Any) -> None:
        super().__init__(num_classes, strides, **options)
        example = torch.zeros(2, self.bins), torch.ones(2)
        self.loss_dfl = build_loss("loss_dfl", loss_dfl, "mmuav.DistributionFocalLoss", self.loss_weights[2], example)
        self.box_branches = nn.ModuleList()
        # The signs go in before the sum: OpenVINO miscompiles them after it (see compat/openvino_sums.py).
        self._offsets = [[sign * distance for distance in range(self.bins)] for sign in (-1, -1, 1, 1)]

    def decode(self, raw: Tensor) -> Tensor:
        offsets = constant(self._offsets, raw.device, raw.dtype)
        return (raw.reshape(-1, 4, self.bins).softmax(2) * offsets).sum(2)

    def raw_losses(self, raw: Tensor, boxes: Tensor) -> dict[str, Tensor]:
        distances = torch.cat([-boxes[:, :2], boxes[:, 2:]], 1).clamp(0, self.bins - 1.01)
        sides = unreduced(self.loss_dfl, raw.reshape(-1, self.bins), distances.flatten())
        return dict(loss_dfl=sides.reshape(-1, 4).mean(1))
