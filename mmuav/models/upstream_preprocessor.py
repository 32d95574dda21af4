"""Our batches, as the detectors of MMDetection and MMYOLO take theirs."""

from typing import Any

import torch
import torch.nn.functional as F
from mmengine.structures import InstanceData
from torch import Tensor

from mmuav.compat.ssd_head import let_ssd_predict
from mmuav.data.records import IGNORED
from mmuav.models.preprocessor import FramePreprocessor
from mmuav.registry import MODELS
from mmuav.structures.framing import PAD_VALUE


def _cells(box: Tensor) -> tuple[slice, slice]:
    left, top, right, bottom = box.round().long().tolist()
    return slice(top, bottom), slice(left, right)


@MODELS.register_module()
class UpstreamPreprocessor(FramePreprocessor):
    """Also turns a training batch's table into data samples.

    Most upstream losses take an ignored region for background, so those are painted over. Inputs are padded to at
    least `min_side`, for a model that picks a fixed number of its cells, and to a `square` if that is asked for.
    """

    def __init__(self, min_side: int = 0, square: bool = False, **normalisation: Any) -> None:
        super().__init__(**normalisation)
        let_ssd_predict()  # here, because importing MMDetection's models for it would slow every other start
        self.min_side = min_side
        self.square = square

    def forward(self, data: dict, training: bool = False) -> dict:
        images, samples = self.stack(data["inputs"]), data["data_samples"]
        sides = [int(side) for side in images.shape[2:]]
        least = max(self.min_side, *sides) if self.square else self.min_side
        below, right = (max(least - side, 0) for side in sides)
        images = F.pad(images, (0, right, 0, below), value=PAD_VALUE)  # a copy, to paint on
        if isinstance(samples, dict):
            table = samples["bboxes_labels"]
            samples = [self._sample(image, table[table[:, 0] == index]) for index, image in enumerate(images)]
        shape = tuple(map(int, images.shape[2:]))
        for sample in samples:
            sample.set_metainfo(dict(batch_input_shape=shape, pad_shape=shape))
        return dict(inputs=self.normalise(images), data_samples=samples)

    def _sample(self, image: Tensor, rows: Tensor) -> Any:
        from mmdet.structures import DetDataSample

        regions, objects = rows[rows[:, 1] == IGNORED], rows[rows[:, 1] != IGNORED]
        if len(regions):
            hidden = torch.zeros_like(image[0], dtype=torch.bool)
            for row in (*regions, *objects):
                hidden[_cells(row[2:])] = bool(row[1] == IGNORED)
            image.masked_fill_(hidden, PAD_VALUE)
        truths = InstanceData(bboxes=objects[:, 2:], labels=objects[:, 1].long()).to(self.device)
        return DetDataSample(metainfo=dict(img_shape=tuple(image.shape[1:])), gt_instances=truths)
