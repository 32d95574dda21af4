from collections.abc import Sequence
from typing import Any

from mmengine.model import bias_init_with_prob
from torch import Tensor, nn

from mmuav.models.heads.distribution import DistributionHead
from mmuav.models.heads.patches import convolve, rows_of
from mmuav.registry import MODELS


@MODELS.register_module()
class NanoDetHead(DistributionHead):
    """A 1x1 for classes and one for boxes. The layers that they share end `NanoDetPAN`."""

    bins = 8

    def __init__(
        self,
        num_classes: int,
        in_channels: Sequence[int],
        strides: Sequence[int],
        loss_dfl: dict | None = None,
        **options: Any,
    ) -> None:
        super().__init__(num_classes, strides, loss_dfl, **options)
        for channels in in_channels:
            for branches, outputs in ((self.class_branches, num_classes), (self.box_branches, 4 * self.bins)):
                layer = nn.Conv2d(channels, outputs, 1)
                nn.init.normal_(layer.weight, std=0.01)
                nn.init.constant_(layer.bias, bias_init_with_prob(0.01))
                branches.append(nn.Sequential(layer))

    def regress(self, index: int, level: Tensor, cells: Tensor) -> Tensor:
        return convolve(self.box_branches[index][0], rows_of(level).index_select(0, cells))
