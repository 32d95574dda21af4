"""The one way from BGR bytes to a network's input."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.model import BaseDataPreprocessor
from torch import Tensor

from mmuav.errors import UserError
from mmuav.registry import MODELS
from mmuav.structures.framing import PAD_VALUE, round_up
from mmuav.structures.motion import MAX_GAPS

NORMALISATION = ("mean", "std", "bgr_to_rgb")


@MODELS.register_module()
class FramePreprocessor(BaseDataPreprocessor):
    """(pixel - `mean`) / `std`, channels last in memory. Frames of unequal size are padded to the largest.

    As in MMDetection, `mean` and `std` run from 0 to 255 and are in the order that follows `bgr_to_rgb`. Motion
    planes after the colours take their averages.
    """

    def __init__(
        self, mean: Sequence[float] = (0, 0, 0), std: Sequence[float] = (255, 255, 255), bgr_to_rgb: bool = True
    ) -> None:
        super().__init__()
        if len(mean) != 3 or len(std) != 3 or min(std) <= 0:
            raise UserError(f"The preprocessor needs three means and three positive stds, not {mean} and {std}")
        self.bgr_to_rgb = bgr_to_rgb
        self.centred = any(mean)
        self.common_std = std[0] if len(set(std)) == 1 else None  # a division that is many times as fast
        mean, std = ([*values, *[sum(values) / 3] * MAX_GAPS] for values in (mean, std))
        self.padding = [(PAD_VALUE - centre) / spread for centre, spread in zip(mean, std)]
        for name, values in dict(mean=mean, std=std).items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32).view(-1, 1, 1), persistent=False)

    @property
    def device(self) -> torch.device:
        return self.std.device  # upstream's follows only its own `to`, which a parent module never calls

    def reorder(self, tensor: Tensor) -> Tensor:
        """Along the second axis, from a frame's channels to the network's, or back."""
        if not self.bgr_to_rgb:
            return tensor
        return tensor.flip(1) if tensor.shape[1] == 3 else torch.cat([tensor[:, :3].flip(1), tensor[:, 3:]], 1)

    def normalise(self, frames: Tensor) -> Tensor:
        channels = int(frames.shape[1])
        images = self.reorder(frames).to(self.std.dtype, memory_format=torch.channels_last, copy=True)
        images = images.sub_(self.mean[:channels]) if self.centred else images
        return images.div_(self.common_std or self.std[:channels])

    def stack(self, frames: Tensor | Sequence[Tensor]) -> Tensor:
        if not isinstance(frames, Tensor):
            height, width = (round_up(max(frame.shape[axis] for frame in frames), 32) for axis in (1, 2))
            padded = [F.pad(x, (0, width - x.shape[2], 0, height - x.shape[1]), value=PAD_VALUE) for x in frames]
            frames = torch.stack([frame.permute(1, 2, 0) for frame in padded]).permute(0, 3, 1, 2)
        return frames.to(self.device, non_blocking=True)

    def prepare(self, frames: Tensor | Sequence[Tensor]) -> Tensor:
        return self.normalise(self.stack(frames))

    def forward(self, data: dict, training: bool = False) -> dict[str, Any]:
        return dict(inputs=self.prepare(data["inputs"]), data_samples=data.get("data_samples"))
