"""An upstream detector behind the two calls that the PyTorch back end makes of `Deployed`."""

from typing import Any

from torch import Tensor, nn

from mmuav.models.detector import fold


class Upstream(nn.Module):
    """Its boxes are merged already. Takes `detector` over, and folds it as far as upstream can."""

    def __init__(self, detector: nn.Module) -> None:
        from mmcv.cnn import fuse_conv_bn

        super().__init__()
        for module in list(detector.modules()):
            getattr(module, "switch_to_deploy", lambda: None)()
        self.detector: Any = fuse_conv_bn(fold(detector)).requires_grad_(False)

    def scan(self, frames: Tensor) -> Any:
        from mmdet.structures import DetDataSample

        shape = tuple(frames.shape[1:3])
        sample = DetDataSample(metainfo=dict(img_shape=shape, ori_shape=shape, scale_factor=(1.0, 1.0)))
        return self.detector.test_step(dict(inputs=frames.permute(0, 3, 1, 2), data_samples=[sample]))[0].pred_instances

    def candidates(self, found: Any, score_thr: float) -> tuple[Tensor, ...]:
        found = found[found.scores > score_thr]
        return found.bboxes, found.scores, found.labels
