"""An upstream detector behind the calls that are made of `Deployed`, and with zooms."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from mmuav.models.detector import fold
from mmuav.models.samples import instances_from
from mmuav.models.test_settings import TestSettings
from mmuav.models.zooms import join_zooms, zoomed
from mmuav.structures.framing import PAD_VALUE
from mmuav.structures.spec import ModelSpec


class Upstream(nn.Module):
    """Its boxes are merged already, within a zoom. Takes `detector` over, and folds it as far as upstream can."""

    def __init__(self, detector: nn.Module, spec: ModelSpec) -> None:
        from mmcv.cnn import fuse_conv_bn

        super().__init__()
        for module in list(detector.modules()):
            getattr(module, "switch_to_deploy", lambda: None)()
        self.detector: Any = fuse_conv_bn(fold(detector)).requires_grad_(False)
        self.spec = spec
        settings = (getattr(module, "test_cfg", None) or {} for module in detector.modules())
        self._thresholds = [(own, own["score_thr"]) for own in settings if "score_thr" in own]

    def scan(self, frames: Tensor) -> list[Tensor]:
        return list(zoomed(frames.permute(0, 3, 1, 2).float(), self.spec.zooms, [PAD_VALUE]))

    def _detect(self, images: Tensor) -> tuple[Tensor, ...]:
        from mmdet.structures import DetDataSample

        shape = tuple(map(int, images.shape[2:]))
        sample = DetDataSample(metainfo=dict(img_shape=shape, ori_shape=shape, scale_factor=(1.0, 1.0)))
        found = self.detector.test_step(dict(inputs=images, data_samples=[sample]))[0].pred_instances
        return found.bboxes, found.scores, found.labels

    def candidates(self, views: Sequence[Tensor], score_thr: float) -> tuple[Tensor, ...]:
        for settings, lowest in self._thresholds:  # so that it does not merge boxes only for them to be dropped
            settings["score_thr"] = max(score_thr, lowest)
        return join_zooms([self._detect(view) for view in views], self.spec.zooms, self.spec.largest, score_thr)

    def val_step(self, batch: dict) -> Sequence[Any]:
        settings = TestSettings(iou_thr=self.spec.iou_thr, max_per_img=self.spec.max_detections)
        for image, sample in zip(batch["inputs"], batch["data_samples"]):
            found = self.candidates(self.scan(image.permute(1, 2, 0)[None]), settings.score_thr)
            sample.pred_instances = instances_from(found, settings, sample.metainfo, rescale=True)
        return batch["data_samples"]

    test_step = val_step
