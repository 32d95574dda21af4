from collections.abc import Sequence

from mmengine.model import BaseModule
from torch import Tensor, nn


class StagedBackbone(BaseModule):
    """A stem, then stages at strides 4, 8, 16 and so on. Gives the outputs of those in `out_indices`."""

    def __init__(
        self,
        stem: nn.Module,
        stages: Sequence[nn.Module],
        out_indices: Sequence[int],
        init_cfg: dict | None,
    ) -> None:
        super().__init__(init_cfg)
        self.stem = stem
        self.stages = nn.ModuleList(stages)
        self.out_indices = tuple(out_indices)

    @staticmethod
    def normalisation(config: dict) -> dict:
        return {}  # the preprocessor's default

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        outputs = [self.stem(images)]
        for stage in self.stages:
            outputs.append(stage(outputs[-1]))
        return tuple(outputs[index + 1] for index in self.out_indices)
