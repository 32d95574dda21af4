import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.hooks import Hook
from torch import Tensor

from mmuav.checkpoints.format import restore_model
from mmuav.data.classes import class_key
from mmuav.errors import UserError
from mmuav.models.detector import Maps, UAVDetector, fold
from mmuav.models.heads.patches import without_autocast
from mmuav.models.losses.distillation import logit_distance, unexplained_share
from mmuav.models.preprocessor import FramePreprocessor
from mmuav.models.samples import ground_truth
from mmuav.registry import HOOKS

_OBJECT_CELLS = 0.5  # of the weight, since they are few


def _object_mask(samples: Any, inputs: Tensor, stride: int) -> Tensor:
    """[B, 1, H, W]: 1 in the cells that a labelled object touches."""
    truth, _ = ground_truth(samples, torch.device("cpu"))
    mask = torch.zeros(len(inputs), 1, *(-(-side // stride) for side in inputs.shape[2:]))
    for image, (left, top, right, bottom) in zip(truth.images.tolist(), (truth.boxes // stride).long().tolist()):
        mask[image, :, top : bottom + 1, left : right + 1] = 1
    return mask


def _nearest(pyramid: Maps, level: Tensor) -> Tensor:
    """The maps that are nearest to `level` in size, at its size."""
    maps = min(pyramid, key=lambda maps: abs(math.log(maps.shape[3] / level.shape[3])))
    return maps if maps.shape[2:] == level.shape[2:] else F.adaptive_avg_pool2d(maps, level.shape[2:])


@HOOKS.register_module()
class DistillationHook(Hook):
    """Adds a frozen `teacher`, which is any checkpoint, work directory or bundled model, to the loss.

    With the weight `features`, each level that the student's head reads must explain the teacher's nearest in size.
    With the weight `scores`, the student scores `classes` as the teacher does, away from labelled objects.
    """

    def __init__(self, teacher: str, features: float = 5.0, scores: float = 5.0, classes: Sequence[str] = ()) -> None:
        self.path = teacher
        self.features = features
        self.scores = scores
        self.classes = classes
        self._handles: list[Any] = []

    def before_train(self, runner: Any) -> None:
        teacher, spec = restore_model(self.path)
        self.student = runner.plain_model
        if not all(isinstance(x.data_preprocessor, FramePreprocessor) for x in (teacher, self.student)):
            raise UserError("DistillationHook takes models that are trained on --data, not on upstream's datasets")
        if not all(hasattr(model, "extract_feat") for model in (teacher, self.student)):
            raise UserError("DistillationHook compares feature maps, which RT-DETR and RF-DETR do not give out")
        self.teacher = fold(teacher).to(self.student.data_preprocessor.device)
        self._channels = None if list(spec.motion_gaps) == list(runner.spec.motion_gaps) else 3
        self._rows = [_rows(self.classes, classes) for classes in (runner.spec.classes, spec.classes)]
        if self.classes and not all(isinstance(x, UAVDetector) for x in (teacher, self.student)):
            raise UserError("DistillationHook.classes takes our own detectors, not upstream's")

    def before_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None) -> None:
        self._batch = data_batch
        # For this step only, so that no copy of the model has them.
        self._handles = [
            self.student.register_forward_pre_hook(self._record_levels),
            self.student.register_forward_hook(self._add_losses),
        ]

    def after_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        for handle in self._handles:
            handle.remove()

    def _record_levels(self, student: Any, args: Any) -> None:
        extract, replaced = student.extract_feat, vars(student).get("extract_feat")

        def recording(images: Tensor) -> Maps:
            del student.extract_feat
            if replaced:
                student.extract_feat = replaced
            self._levels = extract(images)
            return self._levels

        student.extract_feat = recording

    def _add_losses(self, student: Any, args: Any, losses: dict[str, Tensor]) -> dict[str, Tensor]:
        frames, levels = self._batch["inputs"], self._levels
        with torch.no_grad():
            taught = self.teacher.extract_feat(self.teacher.data_preprocessor.prepare(frames[:, : self._channels]))
        stride = round(frames.shape[3] / levels[0].shape[3])
        mask = _object_mask(self._batch["data_samples"], frames, stride).to(levels[0].device)
        masks = [F.adaptive_max_pool2d(mask, level.shape[2:]) for level in levels]
        scale = len(frames) if isinstance(student, UAVDetector) else 1  # our losses are summed over the batch
        added = {}
        if self.features:
            added["loss_features"] = scale * self.features * self._feature_loss(levels, taught, masks)
        if self.classes:
            added["loss_scores"] = scale * self.scores * self._score_loss(levels, taught, masks)
        return losses | added

    @staticmethod
    def _feature_loss(levels: Maps, taught: Maps, masks: Maps) -> Tensor:
        losses = []
        for level, mask in zip(levels, masks):
            weights = (1 - _OBJECT_CELLS) / mask.numel() + _OBJECT_CELLS * mask / mask.sum().clamp(min=1)
            with without_autocast(level):
                losses.append(unexplained_share(level, _nearest(taught, level), weights))
        return torch.stack(losses).mean()

    def _score_loss(self, levels: Maps, taught: Maps, masks: Maps) -> Tensor:
        own, theirs = self.student.bbox_head.class_logits(levels), self.teacher.bbox_head.class_logits(taught)
        losses = [
            logit_distance(logits[:, self._rows[0]], _nearest(theirs, logits)[:, self._rows[1]].detach(), 1 - mask)
            for logits, mask in zip(own, masks)
        ]
        return torch.stack(losses).mean()


def _rows(names: Sequence[str], classes: Sequence[str]) -> list[int]:
    keys = [class_key(name) for name in classes]
    if missing := [name for name in names if class_key(name) not in keys]:
        raise UserError(f"DistillationHook.classes: {missing} must be among {list(classes)}")
    return [keys.index(class_key(name)) for name in names]
