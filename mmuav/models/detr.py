"""RT-DETR and RF-DETR, from Hugging Face's transformers, as MMEngine models."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from mmengine.model import BaseModel
from mmengine.structures import InstanceData
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from mmuav.errors import UserError, import_optional, refuse_unread
from mmuav.models.heads.patches import without_autocast
from mmuav.registry import MODELS


def _transformers() -> Any:
    return import_optional("transformers", "transformers")


def _configured(kind: Any, place: str, options: dict | None, **own: Any) -> Any:
    """Text could name code or weights on a hub, which a checkpoint's config may not make anyone fetch."""
    options = options or {}
    refuse_unread(place, options, [*kind().to_dict(), "out_indices"])
    for key, value in options.items():
        if not all(isinstance(x, int | float) for x in (value if isinstance(value, list | tuple) else [value])):
            raise UserError(f"{place}.{key}: only numbers and switches can be set, not {value!r}")
    return kind(**options, **own)


def _in_fp32(loss: Callable, *args: Any, **kwargs: Any) -> Any:
    """The losses take the log of a sigmoid."""
    args, kwargs = tree_map_only(Tensor, lambda x: x.float() if x.is_floating_point() else x, (args, kwargs))
    with without_autocast(args[0]):
        return loss(*args, **kwargs)


def _extent(images: Tensor) -> Tensor:
    return images.new_tensor([int(images.shape[3]), int(images.shape[2])] * 2, dtype=torch.float32)


class _FromTransformers(BaseModel):
    """`options` and `backbone_options` go to the model's and its backbone's config classes there."""

    def __init__(
        self,
        num_classes: int,
        num_queries: int = 300,
        options: dict | None = None,
        backbone_options: dict | None = None,
        test_cfg: dict | None = None,
        data_preprocessor: dict | None = None,
    ) -> None:
        super().__init__(data_preprocessor)
        refuse_unread("model.test_cfg", test_cfg or {}, ("max_per_img", "zooms", "largest"))
        self.max_per_img = min((test_cfg or {}).get("max_per_img", num_queries), num_queries * num_classes)
        self.body = self.build(options, backbone_options, num_labels=num_classes, num_queries=num_queries)
        self.body.loss_function = functools.partial(_in_fp32, self.body.loss_function)

    def build(self, options: dict | None, backbone_options: dict | None, **sizes: int) -> Any:
        raise NotImplementedError

    def init_weights(self) -> None:
        """They are set as the model is built."""

    def forward(self, inputs: Tensor, data_samples: Any = None, mode: str = "tensor") -> Any:
        if mode == "loss":
            return self.loss(inputs, data_samples)
        outputs = self.body(inputs)
        if mode != "predict":
            return outputs.logits, outputs.pred_boxes
        for sample, logits, boxes in zip(data_samples, outputs.logits.float(), outputs.pred_boxes.float()):
            sample.pred_instances = self._instances(logits, boxes * _extent(inputs), sample.scale_factor)
        return data_samples

    def loss(self, images: Tensor, samples: Sequence[Any]) -> dict[str, Tensor]:
        from torchvision.ops import box_convert

        truths = [sample.gt_instances for sample in samples]
        boxes = [box_convert(truth.bboxes, "xyxy", "cxcywh") / _extent(images) for truth in truths]
        labels = [dict(class_labels=truth.labels, boxes=own) for truth, own in zip(truths, boxes)]
        return dict(loss_set=self.body(images, labels=labels).loss)

    def _instances(self, logits: Tensor, boxes: Tensor, scale: Sequence[float]) -> InstanceData:
        from torchvision.ops import box_convert

        scores, best = logits.flatten().sigmoid().topk(self.max_per_img)
        boxes = box_convert(boxes[best // logits.shape[1]], "cxcywh", "xyxy") / boxes.new_tensor([*scale, *scale])
        return InstanceData(bboxes=boxes, scores=scores, labels=best % logits.shape[1])


@MODELS.register_module()
class RTDETR(_FromTransformers):
    """With an HGNetV2 backbone."""

    def build(self, options: dict | None, backbone_options: dict | None, **sizes: int) -> Any:
        library = _transformers()
        backbone = _configured(library.HGNetV2Config, "model.backbone_options", backbone_options)
        config = _configured(library.RTDetrConfig, "model.options", options, backbone_config=backbone, **sizes)
        body = library.RTDetrForObjectDetection(config)
        for module in body.modules():
            if isinstance(module, nn.BatchNorm2d):
                nn.init.ones_(module.weight)  # those outside the backbone start near 0
        return body

    def loss(self, images: Tensor, samples: Sequence[Any]) -> dict[str, Tensor]:
        # A batch without objects has no denoising queries, and other ranks would wait for this gradient.
        unused = sum(0 * weight.sum() for name, weight in self.named_parameters() if "denoising" in name)
        return {name: loss + unused for name, loss in super().loss(images, samples).items()}


@MODELS.register_module()
class RFDETR(_FromTransformers):
    def build(self, options: dict | None, backbone_options: dict | None, **sizes: int) -> Any:
        library = _transformers()
        if not getattr(self.data_preprocessor, "square", False):
            raise UserError("RFDETR needs model.data_preprocessor.square=True, or its attention windows are scrambled")
        backbone = _configured(library.RfDetrDinov2Config, "model.backbone_options", backbone_options)
        config = _configured(library.RfDetrConfig, "model.options", options, backbone_config=backbone, **sizes)
        body = library.RfDetrForObjectDetection(config)
        for name, weight in body.named_parameters():
            if name.endswith("mask_token"):  # for pretraining only
                weight.requires_grad_(False)
        return body
