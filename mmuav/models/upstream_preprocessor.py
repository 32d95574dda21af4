"""Our batches, as the detectors of MMDetection and MMYOLO take theirs."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.structures import InstanceData
from torch import Tensor

from mmuav.compat.ssd_head import let_ssd_predict
from mmuav.models.preprocessor import FramePreprocessor
from mmuav.models.samples import IGNORED
from mmuav.registry import MODELS
from mmuav.structures.framing import PAD_VALUE


def _cells(box: Tensor) -> tuple[slice, slice]:
    left, top, right, bottom = box.round().long().tolist()
    return slice(top, bottom), slice(left, right)


@MODELS.register_module()
class UpstreamPreprocessor(FramePreprocessor):
    """Adds `mean` and `std`, of RGB from 0 to 255, and turns a training batch's table into data samples.

    Most upstream losses take an ignored region for background, so those are painted over. Inputs are padded to at
    least `min_side`, for a model that picks a fixed number of its cells.
    """

    def __init__(
        self, mean: Sequence[float] = (0, 0, 0), std: Sequence[float] = (255, 255, 255), min_side: int = 0
    ) -> None:
        super().__init__()
        let_ssd_predict()  # here, because importing MMDetection's models for it would slow every other start
        self.min_side = min_side
        for name, values in dict(mean=mean, std=std).items():
            self.register_buffer(name, torch.tensor(values).view(3, 1, 1) / 255, persistent=False)

    def forward(self, data: dict, training: bool = False) -> dict:
        images, samples = super().forward(data, training).values()
        below, right = (max(self.min_side - side, 0) for side in images.shape[2:])
        if below or right:
            images = F.pad(images, (0, right, 0, below), value=PAD_VALUE / 255)
        if isinstance(samples, dict):
            table = samples["bboxes_labels"]
            samples = [self._sample(image, table[table[:, 0] == index]) for index, image in enumerate(images)]
        shape = tuple(images.shape[2:])
        for sample in samples:
            sample.set_metainfo(dict(batch_input_shape=shape, pad_shape=shape))
        return dict(inputs=(images - self.mean) / self.std, data_samples=samples)

    def _sample(self, image: Tensor, rows: Tensor) -> Any:
        from mmdet.structures import DetDataSample

        regions, objects = rows[rows[:, 1] == IGNORED], rows[rows[:, 1] != IGNORED]
        if len(regions):
            hidden = torch.zeros_like(image[0], dtype=torch.bool)
            for row in (*regions, *objects):
                hidden[_cells(row[2:])] = bool(row[1] == IGNORED)
            image.masked_fill_(hidden, PAD_VALUE / 255)
        truths = InstanceData(bboxes=objects[:, 2:], labels=objects[:, 1].long()).to(self.device)
        return DetDataSample(metainfo=dict(img_shape=tuple(image.shape[1:])), gt_instances=truths)
