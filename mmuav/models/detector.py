"""Backbone, neck and head as one MMEngine model."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.model import BaseModel
from torch import Tensor, nn

from mmuav.errors import UserError
from mmuav.models.building import build_part, measure
from mmuav.models.heads.mining import HARD_NEGATIVES
from mmuav.models.heads.point_head import PointHead
from mmuav.models.motion_input import COLOURS, add_planes
from mmuav.models.normalisation import normalisation_for
from mmuav.models.preprocessor import FramePreprocessor
from mmuav.models.samples import above, ground_truth, instances_from
from mmuav.models.zooms import join_zooms, zoomed
from mmuav.registry import MODELS, class_of
from mmuav.structures.framing import PAD_VALUE
from mmuav.structures.motion import UNCHANGED, checked_gaps

type Maps = Sequence[Tensor]
type View = tuple[Maps, Maps, Maps]  # at one zoom: features, class logits, and the images alone


def complete_preprocessor(preprocessor: dict | None, backbone: dict | None) -> dict:
    """A preprocessor's config, with the backbone's mean and std unless it has its own."""
    preprocessor = preprocessor or dict(type="mmuav.FramePreprocessor")
    own = "mean" in preprocessor or "std" in preprocessor
    return {**(normalisation_for(backbone) if backbone and not own else {}), **preprocessor}


@MODELS.register_module()
class UAVDetector(BaseModel):
    """A single-stage detector. Its neck and head are told the channels and strides measured on the part before.

    With `motion_gaps`, it also takes a plane for each, of what changed over that many seconds. With
    `stills_at_rest`, it predicts on a frame with no past as if nothing had changed. A `second_look` scores its boxes
    again.
    """

    def __init__(
        self,
        backbone: dict,
        neck: dict | None,
        bbox_head: dict,
        train_cfg: dict | None = None,
        test_cfg: dict | None = None,
        data_preprocessor: dict | None = None,
        init_cfg: dict | None = None,
        motion_gaps: Sequence[float] = (),
        stills_at_rest: bool = False,
        second_look: dict | None = None,
    ) -> None:
        super().__init__(complete_preprocessor(data_preprocessor, backbone), init_cfg)
        if not issubclass(class_of(MODELS, bbox_head), PointHead):
            raise UserError(f"model.bbox_head: {bbox_head['type']} needs one of upstream's detectors as model.type")
        self.backbone = MODELS.build(backbone)
        self.channels = COLOURS + len(checked_gaps(motion_gaps))
        if stills_at_rest and not motion_gaps:
            raise UserError("model.stills_at_rest needs model.motion_gaps")
        self.stills_at_rest = stills_at_rest
        floors = torch.tensor([0.0] * COLOURS + [UNCHANGED] * (self.channels - COLOURS))
        self.register_buffer("floors", floors[:, None, None], persistent=False)
        if motion_gaps:
            add_planes(self.backbone, len(motion_gaps))
        levels = measure(self.backbone, "backbone", channels=self.channels)
        self.neck = build_part(neck, in_channels=levels.channels, num_outs=len(levels.maps)) if neck else nn.Identity()
        levels = measure(self.neck, "neck", levels)
        head = {**bbox_head, "train_cfg": train_cfg, "test_cfg": test_cfg}
        self.bbox_head = build_part(head, in_channels=levels.channels, strides=levels.strides)
        self.second_look = second_look and build_part(second_look, num_classes=self.bbox_head.num_classes)

    def init_weights(self) -> None:
        offered: set[str] = set()
        with self.backbone.register_load_state_dict_pre_hook(lambda module, weights, *_: offered.update(weights)):
            super().init_weights()
        if offered and offered.isdisjoint(self.backbone.state_dict()):  # which upstream only logs
            raise UserError("model.backbone.init_cfg: no weight in its checkpoint fits. Does it need a `prefix`?")

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        settings = self.bbox_head.settings
        if hasattr(destination, "_metadata"):
            destination._metadata[prefix[:-1]].update(zooms=list(settings.zooms), largest=settings.largest)

    def _load_from_state_dict(self, state_dict: dict, prefix: str, metadata: dict, *args: Any) -> None:
        # Upstream's loaders read no spec, and a zoo config does not know the zooms that were fitted to the data.
        settings = self.bbox_head.settings
        if not settings.largest and metadata.get("largest"):
            settings.zooms = metadata["zooms"]
            settings.largest = metadata["largest"]
        super()._load_from_state_dict(state_dict, prefix, metadata, *args)

    @property
    def _padding(self) -> Sequence[float]:
        return self.data_preprocessor.padding if isinstance(self.data_preprocessor, FramePreprocessor) else [0.0]

    def _with_planes(self, images: Tensor, padding: Sequence[float]) -> Tensor:
        """Colours alone are a still, whose motion planes are as the padding."""
        missing = self.channels - int(images.shape[1])
        return F.pad(images, (0, 0, 0, 0, 0, missing), value=padding[-1]) if missing else images

    def extract_feat(self, images: Tensor) -> Maps:
        return self.neck(self.backbone(self._with_planes(images, self._padding)))

    def forward(self, inputs: Tensor, data_samples: Any = None, mode: str = "tensor") -> Any:
        if mode == "loss":
            return self.loss(inputs, data_samples)
        if mode == "predict":
            return self.predict(inputs, data_samples)
        return self.bbox_head(self.extract_feat(inputs))

    def loss(self, images: Tensor, samples: Any) -> dict[str, Tensor]:
        levels = self.extract_feat(images)
        losses = self.bbox_head.loss(levels, samples)
        if self.second_look:
            best, truth = self.bbox_head.best_boxes(levels), ground_truth(samples, images.device)
            losses["loss_second_look"] = self.second_look.loss(images, best, *truth)
        return losses

    def parse_losses(self, losses: dict[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
        """Hard negatives, where the batch asked for them, go on to the hooks as they are."""
        total, outputs = super().parse_losses({name: x for name, x in losses.items() if name != HARD_NEGATIVES})
        return total, {**losses, **outputs}

    def _at_rest(self, images: Tensor, in_bytes: bool) -> Tensor:
        """A plane with no past lies below the level of no change, and is raised to it."""
        floors, preprocessor = self.floors, self.data_preprocessor
        if not in_bytes:
            floors = (floors - preprocessor.mean[: self.channels]) / preprocessor.std[: self.channels]
        return torch.maximum(images, floors)

    def scan(self, images: Tensor, in_bytes: bool = False) -> list[View]:
        """The dense part of prediction, at each zoom. `in_bytes` says that the first layer does the normalising."""
        head, padding = self.bbox_head, [PAD_VALUE] if in_bytes else self._padding
        images = self._with_planes(images, padding)
        images = self._at_rest(images, in_bytes) if self.stills_at_rest else images
        shrunk = zoomed(images, head.settings.zooms, padding, head.strides[-1])
        pyramids = ((self.extract_feat(pixels), pixels) for pixels in shrunk)
        return [(levels, head.class_logits(levels), [pixels]) for levels, pixels in pyramids]

    def proposals(self, views: list[View], score_thr: Tensor | float) -> tuple[Tensor, ...]:
        """The head's `candidates`, before any second look."""
        settings = self.bbox_head.settings
        found = [self.bbox_head.candidates(levels, logits, score_thr) for levels, logits, _ in views]
        return join_zooms(found, settings.zooms, settings.largest, score_thr)

    def candidates(self, views: list[View], score_thr: Tensor | float) -> tuple[Tensor, ...]:
        """Boxes, scores and labels before merging, from one image's `scan`."""
        if not self.second_look:
            return self.proposals(views, score_thr)
        _, _, [image] = views[0]
        proposals = self.proposals(views, self.second_look.first_threshold(score_thr))
        return above(self.second_look.rescore(image, *proposals), score_thr)

    def predict(self, images: Tensor, samples: Sequence[Any], rescale: bool = True) -> Sequence[Any]:
        views = self.scan(images)
        settings = self.bbox_head.settings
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
