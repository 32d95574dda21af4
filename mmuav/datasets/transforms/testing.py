"""The test pipeline, which MMDetection's and MMDeploy's inference calls build from the config."""

from collections.abc import Sequence

import numpy as np
import torch
from mmengine.structures import InstanceData

from mmuav.data.pixels import read_for_scoring, read_past
from mmuav.io.images import read_image
from mmuav.registry import TRANSFORMS
from mmuav.structures.framing import Framing
from mmuav.structures.motion import with_motion


@TRANSFORMS.register_module()
class LoadImageFromFile:
    """Reads a record, or `img_path`. It has upstream's name because `DetInferencer` looks for that.

    With `motion_gaps`, a video's earlier frames come too, as `past`.
    """

    def __init__(self, motion_gaps: Sequence[float] = ()) -> None:
        self.motion_gaps = motion_gaps

    def __call__(self, results: dict) -> dict:
        if "record" not in results:
            return {**results, "img": read_image(str(results["img_path"]))}
        past = read_past(results["record"], self.motion_gaps)
        return {**results, "past": past, "img": read_for_scoring(results["record"])}


@TRANSFORMS.register_module()
class Letterbox:
    """Applies a `Framing`. With `canvas` (width, height), fits the frame into exactly that, for a static export."""

    def __init__(
        self, size: int | None = None, max_zoom: float | None = None, canvas: tuple[int, int] | None = None
    ) -> None:
        self.framing, self.canvas = Framing(size, max_zoom), canvas

    def __call__(self, results: dict) -> dict:
        framing, (height, width) = self.framing, results["img"].shape[:2]
        if self.canvas:
            fitted = int(max(width, height) * min(self.canvas[0] / width, self.canvas[1] / height))
            framing = Framing(min(fitted, max(*framing.scaled_size(width, height), 32)), framing.max_zoom)
        scaled = framing.scale(results["img"])
        return {
            **results,
            "img": framing.pad(with_motion(scaled, results.get("past", ()), framing), *(self.canvas or ())),
            "ori_shape": (height, width),
            "img_shape": scaled.shape[:2],
            "scale_factor": (scaled.shape[1] / width, scaled.shape[0] / height),
        }


@TRANSFORMS.register_module()
class PackInputs:
    """Gives `inputs` as CHW bytes and a data sample, with a record's boxes in the source's pixels."""

    def __call__(self, results: dict) -> dict:
        from mmdet.structures import DetDataSample

        keys = ("img_id", "img_path", "ori_shape", "img_shape", "scale_factor")
        sample = DetDataSample(metainfo={key: results[key] for key in keys if key in results})
        if record := results.get("record"):
            boxes, labels = torch.from_numpy(record.scored_boxes.astype(np.float32)), torch.from_numpy(record.labels)
            crowd = torch.from_numpy(record.crowd)
            sample.gt_instances = InstanceData(bboxes=boxes[~crowd], labels=labels[~crowd])
            sample.ignored_instances = InstanceData(bboxes=boxes[crowd], labels=labels[crowd])
            rows = zip(record.scored_boxes.tolist(), record.labels.tolist(), record.crowd.tolist())
            instances = [
                dict(bbox=box, bbox_label=label, ignore_flag=crowd) for box, label, crowd in rows if label >= 0
            ]
            sample.set_metainfo(dict(instances=instances))  # where CocoMetric looks
        return dict(inputs=torch.from_numpy(results["img"]).permute(2, 0, 1), data_samples=sample)
