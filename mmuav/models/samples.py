"""Between MMDetection's data samples and plain tensors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from mmengine.structures import InstanceData
from torch import Tensor

from mmuav.data.records import IGNORED
from mmuav.models.test_settings import TestSettings
from mmuav.structures.detections import Detections, merge
from mmuav.structures.framing import to_source


class GroundTruth(NamedTuple):
    """A batch's `boxes` [N, 4] in pixels, with the `images` [N] that they lie in and their `labels` [N]."""

    images: Tensor
    labels: Tensor
    boxes: Tensor


def _table(samples: Any) -> Tensor:
    """[N, 6] of image, label and box, from such a table under `bboxes_labels` or from a list of data samples."""
    if isinstance(samples, dict):
        return samples["bboxes_labels"].float()
    rows = []
    for image, sample in enumerate(samples):
        for key in ("gt_instances", "ignored_instances"):
            if (instances := sample.get(key)) is not None and "bboxes" in instances:
                boxes = getattr(instances.bboxes, "tensor", instances.bboxes).float()
                labels = instances.labels if key == "gt_instances" else boxes.new_full((len(boxes),), IGNORED)
                rows.append(torch.cat([torch.full_like(boxes[:, :1], image), labels[:, None].float(), boxes], 1))
    return torch.cat(rows) if rows else torch.zeros(0, 6)


def ground_truth(samples: Any, device: torch.device) -> tuple[GroundTruth, GroundTruth]:
    """The objects, and the ignored regions. They are parted on the host, which saves waiting for a GPU."""
    table = _table(samples)
    parts = (table[(table[:, 1] == IGNORED) == ignored].to(device, non_blocking=True) for ignored in (False, True))
    objects, regions = (GroundTruth(part[:, 0].long(), part[:, 1].long(), part[:, 2:]) for part in parts)
    return objects, regions


def above(candidates: Sequence[Tensor], score_thr: Tensor | float) -> tuple[Tensor, ...]:
    kept = (candidates[1] > score_thr).nonzero()[:, 0]
    return tuple(column[kept] for column in candidates)


def instances_from(candidates: Sequence[Tensor], settings: TestSettings, meta: dict, rescale: bool) -> InstanceData:
    """Merge one image's candidate boxes, scores and labels, and with `rescale` put them in the source's pixels."""
    boxes, scores, labels = (x.detach().cpu().numpy() for x in candidates)
    found = merge(Detections(boxes, scores, labels), settings.iou_thr, settings.max_per_img)
    if rescale:
        top, _, left, _ = meta.get("pad_param", (0, 0, 0, 0))  # MMYOLO's letterbox pads on every side
        found = replace(found, boxes=found.boxes - np.array([left, top] * 2, np.float32))
        found = to_source(found, meta.get("scale_factor", (1, 1)), meta["ori_shape"][1], meta["ori_shape"][0])
    fields = dict(bboxes=found.boxes, scores=found.scores, labels=found.labels)
    return InstanceData(**{key: torch.from_numpy(value).to(candidates[0].device) for key, value in fields.items()})
