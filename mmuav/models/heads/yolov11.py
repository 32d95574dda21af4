from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmuav.models.heads.patches import convolve, patches, rows_of, window
from mmuav.models.heads.point_head import PointHead
from mmuav.models.layers import Conv
from mmuav.registry import MODELS

BINS = 16
# The nine 3x3 windows of a 5x5 patch.
_INNER = [[(y + i) * 5 + x + j for i in range(3) for j in range(3)] for y in range(3) for x in range(3)]


@MODELS.register_module()
class YOLOv11Head(PointHead):
    """Predicts each side's distance as a distribution over 16 strides (Li et al., 2020)."""

    shape_loss_name = "loss_dfl"

    def __init__(self, num_classes: int, in_channels: Sequence[int], strides: Sequence[int], **options: Any) -> None:
        super().__init__(num_classes, strides, **options)
        box_width, width = max(in_channels[0] // 4, 4 * BINS), max(in_channels[0], min(num_classes, 100))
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
            hidden = first.act(convolve(first.conv, patches(level, cells, 5)[:, torch.tensor(_INNER)]))
            hidden = hidden.reshape(-1, 9, first.conv.out_channels) * window(level, cells, 3)[1]
            return convolve(sides, second.act(convolve(second.conv, hidden)))
        return convolve(sides, rows_of(second(first(level))).index_select(0, cells))

    def decode(self, raw: Tensor) -> Tensor:
        # The signs go in before the sum: OpenVINO miscompiles them after it (see compat/openvino_sums.py).
        offsets = raw.new_tensor([[sign * distance for distance in range(BINS)] for sign in (-1, -1, 1, 1)])
        return (raw.reshape(-1, 4, BINS).softmax(2) * offsets).sum(2)

    def shape_loss(self, raw: Tensor, boxes: Tensor) -> Tensor:
        distances = (boxes * boxes.new_tensor([-1, -1, 1, 1])).clamp(0, BINS - 1.01)
        two_nearest_bins = F.relu(1 - (distances[:, :, None] - torch.arange(BINS, device=raw.device)).abs())
        return -(raw.reshape(-1, 4, BINS).log_softmax(2) * two_nearest_bins).sum(2).mean(1)
