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
        settings = (getattr(module, "test_cfg", None) or {} for module in detector.modules())
        self._thresholds = [(own, own["score_thr"]) for own in settings if "score_thr" in own]

    def scan(self, frames: Tensor) -> Tensor:
        return frames.permute(0, 3, 1, 2)

    def candidates(self, images: Tensor, score_thr: float) -> tuple[Tensor, ...]:
        from mmdet.structures import DetDataSample

        for settings, lowest in self._thresholds:  # so that it does not merge boxes only for them to be dropped
            settings["score_thr"] = max(score_thr, lowest)
        shape = tuple(images.shape[2:])
        sample = DetDataSample(metainfo=dict(img_shape=shape, ori_shape=shape, scale_factor=(1.0, 1.0)))
        found = self.detector.test_step(dict(inputs=images, data_samples=[sample]))[0].pred_instances
        found = found[found.scores > score_thr]
        return found.bboxes, found.scores, found.labels
