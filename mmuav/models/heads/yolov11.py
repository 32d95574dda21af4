from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from mmuav.models.constants import constant
from mmuav.models.heads.distribution import DistributionHead
from mmuav.models.heads.patches import convolve, patches, rows_of, window
from mmuav.models.layers import Conv
from mmuav.registry import MODELS

# The nine 3x3 windows of a 5x5 patch.
_INNER = [[(y + i) * 5 + x + j for i in range(3) for j in range(3)] for y in range(3) for x in range(3)]


@MODELS.register_module()
class YOLOv11Head(DistributionHead):
    bins = 16

    def __init__(
        self,
        num_classes: int,
        in_channels: Sequence[int],
        strides: Sequence[int],
        loss_dfl: dict | None = None,
        **options: Any,
    ) -> None:
        super().__init__(num_classes, strides, loss_dfl, **options)
        box_width = max(in_channels[0] // 4, 4 * self.bins)
        width = max(in_channels[0], min(num_classes, 100))
        for channels, stride in zip(in_channels, strides, strict=True):
            sides = nn.Conv2d(box_width, 4 * self.bins, 1)
            nn.init.constant_(sides.bias, 1.0)
            self.box_branches.append(nn.Sequential(Conv(channels, box_width, 3), Conv(box_width, box_width, 3), sides))
            hidden = self.class_convs(channels, width), self.class_convs(width, width)
            self.class_branches.append(nn.Sequential(*hidden, self.class_layer(width, stride)))

    @staticmethod
    def class_convs(in_channels: int, out_channels: int) -> nn.Module:
        return nn.Sequential(Conv(in_channels, in_channels, 3, groups=in_channels), Conv(in_channels, out_channels))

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
