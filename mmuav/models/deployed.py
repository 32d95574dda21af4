"""The one forward pass that PyTorch inference and every export run."""

from typing import Any

from torch import Tensor, nn

from mmuav.models.backbones.staged import StagedBackbone
from mmuav.models.detector import UAVDetector, fold


class Deployed(nn.Module):
    """BGR bytes [1, H, W, C] and a threshold in; boxes, scores and labels before merging out. Takes `detector` over."""

    def __init__(self, detector: UAVDetector) -> None:
        super().__init__()
        self.detector: Any = fold(detector).requires_grad_(False)
        preprocessor = detector.data_preprocessor
        # The first convolution can do the scaling and the change of channel order. A mean would change its padding.
        self.takes_bytes = isinstance(detector.backbone, StagedBackbone) and not preprocessor.centred
        self.takes_bytes &= not detector.second_look  # which reads the images too
        if self.takes_bytes:
            weight = detector.backbone.stem.conv.weight
            weight.copy_(preprocessor.reorder(weight / preprocessor.std[: detector.channels]))

    def scan(self, frames: Tensor) -> Any:
        images = frames.permute(0, 3, 1, 2)
        if self.takes_bytes:
            return self.detector.scan(images.to(next(self.parameters()).dtype), in_bytes=True)
        return self.detector.scan(self.detector.data_preprocessor.normalise(images))

    def candidates(self, views: Any, score_thr: Tensor | float) -> tuple[Tensor, ...]:
        return self.detector.candidates(views, score_thr)

    def forward(self, frames: Tensor, score_thr: Tensor) -> tuple[Tensor, ...]:
        # TensorRT allows nothing on bytes but a cast.
        return self.candidates(self.scan(frames.float()), score_thr)
