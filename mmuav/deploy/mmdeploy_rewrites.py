"""What MMDeploy traces in place of our detector's forward. Deploy configs name this module."""

from typing import Any

import torch
import torch.nn.functional as F
from mmdeploy.core import FUNCTION_REWRITER
from mmdeploy.mmcv.ops.nms import ONNXNMSop
from mmdeploy.utils import get_codebase_config
from torch import Tensor

import mmuav
from mmuav.compat.mmdeploy_imports import keep_executed_imports

mmuav.register_all_modules()
keep_executed_imports()


@FUNCTION_REWRITER.register_rewriter("mmuav.models.detector.UAVDetector.forward")
def forward(self: Any, inputs: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
    """MMDeploy's `dets` [1, N, 5] and `labels` [1, N], merged by ONNX's own NonMaxSuppression."""
    asked = get_codebase_config(FUNCTION_REWRITER.get_context().cfg).get("post_processing", {})
    settings = self.bbox_head.settings
    score_thr = asked.get("score_threshold") or settings.score_thr
    iou_thr, limit = asked.get("iou_threshold") or settings.iou_thr, asked.get("keep_top_k") or settings.max_per_img
    boxes, scores, labels = self.candidates(self.scan(inputs), score_thr)
    by_class = scores * (labels == torch.arange(self.bbox_head.num_classes)[:, None]).to(scores.dtype)
    kept = ONNXNMSop.apply(boxes[None], by_class[None], limit, iou_thr, score_thr)[:, 2]
    count = torch._shape_as_tensor(kept)[0].clamp(max=limit)
    kept = kept[scores[kept].topk(count).indices]
    # A row of zeros, which MMDeploy drops, keeps the output from ever being empty.
    dets = F.pad(torch.cat([boxes, scores[:, None]], 1)[kept], (0, 0, 0, 1))
    return dets[None], F.pad(labels[kept], (0, 1))[None]
