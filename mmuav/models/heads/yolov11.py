from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from mmuav.models.constants import constant
from mmuav.models.heads.patches import convolve, patches, rows_of, window
from mmuav.models.heads.point_head import PointHead
from mmuav.models.layers import Conv
from mmuav.models.losses.adapting import build_loss, unreduced
from mmuav.registry import MODELS

BINS = 16
# The nine 3x3 windows of a 5x5 patch.
_INNER = [[(y + i) * 5 + x + j for i in range(3) for j in range(3)] for y in range(3) for x in range(3)]
# The signs go in before the sum: OpenVINO miscompiles them after it (see compat/openvino_sums.py).
_OFFSETS = [[sign * distance for distance in range(BINS)] for sign in (-1, -1, 1, 1)]


@MODELS.register_module()
class YOLOv11Head(PointHead):
    """Predicts each side's distance as a distribution over 16 strides (Li et al., 2020)."""

    def __init__(
        self,
        num_classes: int,
        in_channels: Sequence[int],
        strides: Sequence[int],
        loss_dfl: dict | None = None,
        **options: Any,
    ) -> None:
        super().__init__(num_classes, strides, **options)
        example = torch.zeros(2, BINS), torch.ones(2)
        self.loss_dfl = build_loss("loss_dfl", loss_dfl, "mmuav.DistributionFocalLoss", self.loss_weights[2], example)
        box_width = max(in_channels[0] // 4, 4 * BINS)
        width = max(in_channels[0], min(num_classes, 100))
        self.box_branches = nn.ModuleList()
        for channels, stride in zip(in_channels, strides, strict=True):
            sides = nn.Conv2d(box_width, 4 * BINS, 1)
            nn.init.constant_(sides.bias, 1.0)
            self.box_branches.append(nn.Sequential(Conv(channels, box_width, 3), Conv(box_width, box_width, 3), sides))
            self.class_branches.append(
                nn.Sequential(
                    nn.Sequential(Conv(channels, channels, 3, groups=channels), Conv(channels, width)),
                    nn.Sequential(Conv(width, width, 3, groups=width), Conv(width, width)),
                    self.class_layer(width, stride),
                )
            )

    def regress(self, index: int, level: Tensor, cells: Tensor) -> Tensor:
        first, second, sides = self.box_branches[index]
        # Batch norm needs every cell. Once it is folded, a patch costs about six cells.
        folded = isinstance(first.bn, nn.Identity)
        if folded and (torch.jit.is_tracing() or 6 * len(cells) < level[:, 0].numel()):
            hidden = first.act(convolve(first.conv, patches(level, cells, 5)[:, constant(_INNER, level.device)]))
            hidden = hidden.reshape(-1, 9, first.conv.out_channels) * window(level, cells, 3)[1]
            return convolve(sides, second.act(convolve(second.conv, hidden)))
        return self.regress_features(index, self.box_features(index, level), cells)

    def box_features(self, index: int, level: Tensor) -> Tensor:
        first, second, _ = self.box_branches[index]
        return second(first(level))

    def regress_features(self, index: int, features: Tensor, cells: Tensor) -> Tensor:
        return convolve(self.box_branches[index][-1], rows_of(features).index_select(0, cells))

    def decode(self, raw: Tensor) -> Tensor:
        offsets = constant(_OFFSETS, raw.device, raw.dtype)
        return (raw.reshape(-1, 4, BINS).softmax(2) * offsets).sum(2)

    def raw_losses(self, raw: Tensor, boxes: Tensor) -> dict[str, Tensor]:
        distances = torch.cat([-boxes[:, :2], boxes[:, 2:]], 1).clamp(0, BINS - 1.01)
        sides = unreduced(self.loss_dfl, raw.reshape(-1, BINS), distances.flatten())
        return dict(loss_dfl=sides.reshape(-1, 4).mean(1))
