"""Backbone, neck and head as one MMEngine model."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from mmengine.model import BaseModel
from torch import Tensor, nn

from mmuav.models.samples import above, instances_from
from mmuav.registry import MODELS
from mmuav.structures.framing import PAD_VALUE

Maps = Sequence[Tensor]


def _build_after(config: dict, **facts: Any) -> Any:
    """Build a part, filling in those `facts` about the part before it that it asks for and `config` leaves out."""
    asked = inspect.signature(MODELS.get(config["type"]) or object).parameters
    return MODELS.build(config, default_args={key: value for key, value in facts.items() if key in asked and value})


def _shrink(images: Tensor, factor: int) -> Tensor:
    """The mean of each square. Exports take it as a convolution: OpenVINO pads a pooling's 3 channels to 16."""
    if not torch.jit.is_tracing():
        return F.avg_pool2d(images, factor)
    kernel = np.eye(3)[:, :, None, None] * np.full((factor, factor), factor**-2.0)
    return F.conv2d(images, images.new_tensor(kernel), stride=factor)


@MODELS.register_module()
class UAVDetector(BaseModel):
    """A single-stage detector whose neck and head take their channels and strides from the part before.

    A model trained on crops has seen no object larger than `test_cfg.largest`. It finds those in copies of the
    frame that are shrunk by each of `test_cfg.zooms`.
    """

    def __init__(
        self,
        backbone: dict,
        neck: dict,
        bbox_head: dict,
        train_cfg: dict | None = None,
        test_cfg: dict | None = None,
        data_preprocessor: dict | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(data_preprocessor or dict(type="mmuav.FramePreprocessor"), init_cfg)
        self.backbone = MODELS.build(backbone)
        self.neck = _build_after(neck, in_channels=getattr(self.backbone, "out_channels", None))
        self.bbox_head = _build_after(
            {**bbox_head, "train_cfg": train_cfg, "test_cfg": test_cfg},
            in_channels=getattr(self.neck, "out_channels", None),
            strides=getattr(self.backbone, "strides", None),
        )
        self.zooms: Sequence[int] = (test_cfg or {}).get("zooms") or (1,)
        self.largest: float = (test_cfg or {}).get("largest") or 0
        self.pad_value = PAD_VALUE / 255

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if hasattr(destination, "_metadata"):
            destination._metadata[prefix[:-1]].update(zooms=list(self.zooms), largest=self.largest)

    def _load_from_state_dict(self, state_dict: dict, prefix: str, metadata: dict, *args: Any) -> None:
        # A zoo config does not know the zooms that were fitted to the data. The weights bring them along.
        if not self.largest and metadata.get("largest"):
            self.zooms, self.largest = metadata["zooms"], metadata["largest"]
        super()._load_from_state_dict(state_dict, prefix, metadata, *args)

    def extract_feat(self, images: Tensor) -> Maps:
        return self.neck(self.backbone(images))

    def forward(self, inputs: Tensor, data_samples: Any = None, mode: str = "tensor") -> Any:
        if mode == "loss":
            return self.bbox_head.loss(self.extract_feat(inputs), data_samples)
        if mode == "predict":
            return self.predict(inputs, data_samples)
        return self.bbox_head(self.extract_feat(inputs))

    def scan(self, images: Tensor) -> list[tuple[Maps, Maps]]:
        """The dense part of prediction: features and class logits at each zoom."""
        views, multiple = [], self.bbox_head.strides[-1]
        for before, zoom in zip([1, *self.zooms], self.zooms):
            if zoom > 1:
                images = _shrink(images, zoom // before)
                below, right = ((multiple - side % multiple) % multiple for side in images.shape[2:])
                images = F.pad(images, (0, right, 0, below), value=self.pad_value)
            levels = self.extract_feat(images)
            views.append((levels, self.bbox_head.class_logits(levels)))
        return views

    def candidates(self, views: list[tuple[Maps, Maps]], score_thr: Tensor | float) -> tuple[Tensor, ...]:
        """Boxes, scores and labels before merging, from one image's `scan`."""
        found = []
        for before, zoom, view in zip([0, *self.zooms], self.zooms, views):
            boxes, scores, labels = self.bbox_head.candidates(*view, score_thr)
            if before:
                # What the finer view sees whole is left to it, but for an overlap that merging resolves.
                boxes = boxes * zoom
                sides = torch.maximum(boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1])
                scores = scores * (sides > 0.8 * self.largest * before).to(scores.dtype)
            found.append((boxes, scores, labels))
        return above([torch.cat(parts) for parts in zip(*found)], score_thr)

    def predict(self, images: Tensor, samples: Sequence[Any], rescale: bool = True) -> Sequence[Any]:
        views, settings = self.scan(images), self.bbox_head.settings
        for i, sample in enumerate(samples):
            own: Any = [[[x[i : i + 1] for x in maps] for maps in view] for view in views]
            found = self.candidates(own, settings.score_thr)
            sample.pred_instances = instances_from(found, settings, sample.metainfo, rescale)
        return samples

    def switch_to_deploy(self) -> None:
        fold(self)


def fold(model: nn.Module) -> nn.Module:
    """Fold every batch norm and RVB branch in place, for inference only. Folding twice changes nothing."""
    for module in list(model.modules()):
        if hasattr(module, "fold"):
            module.fold()
    return model.eval()
