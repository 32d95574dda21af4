import torch
import torch.nn.functional as F
from mmengine.model import BaseDataPreprocessor
from torch import Tensor

from mmuav.registry import MODELS
from mmuav.structures.framing import PAD_VALUE, round_up


def normalise(frames: Tensor) -> Tensor:
    return frames.flip(1).to(torch.float32, memory_format=torch.channels_last).div_(255)


@MODELS.register_module()
class FramePreprocessor(BaseDataPreprocessor):
    """BGR bytes to RGB from 0 to 1, channels last in memory. Frames of unequal size are padded to the largest."""

    def forward(self, data: dict, training: bool = False) -> dict:
        frames = data["inputs"]
        if not isinstance(frames, Tensor):
            height, width = (round_up(max(frame.shape[axis] for frame in frames), 32) for axis in (1, 2))
            padded = [F.pad(x, (0, width - x.shape[2], 0, height - x.shape[1]), value=PAD_VALUE) for x in frames]
            frames = torch.stack([frame.permute(1, 2, 0) for frame in padded]).permute(0, 3, 1, 2)
        return dict(inputs=normalise(frames.to(self.device, non_blocking=True)), data_samples=data.get("data_samples"))
