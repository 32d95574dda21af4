"""What MMDeploy traces in place of our detector's forward. Deploy configs name this module."""

from typing import Any

import torch
import torch.nn.functional as F
from mmdeploy.core import FUNCTION_REWRITER
from mmdeploy.mmcv.ops.nms import ONNXNMSop
from mmdeploy.utils import get_codebase_config, get_ir_config
from torch import Tensor

import mmuav
from mmuav.compat.mmdeploy_imports import keep_executed_imports
from mmuav.models.heads.selecting import best_first

mmuav.register_all_modules()
keep_executed_imports()


@FUNCTION_REWRITER.register_rewriter("mmuav.models.detector.UAVDetector.forward")
def forward(self: Any, inputs: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
    """MMDeploy's `dets` [1, N, 5] and `labels` [1, N], merged by ONNX's own NonMaxSuppression."""
    config = FUNCTION_REWRITER.get_context().cfg
    asked = get_codebase_config(config).get("post_processing", {})
    settings = self.bbox_head.settings
    score_thr = asked.get("score_threshold") or settings.score_thr
    iou_thr, limit = asked.get("iou_threshold") or settings.iou_thr, asked.get("keep_top_k") or settings.max_per_img
    boxes, scores, labels = self.candidates(self.scan(inputs), score_thr)
    by_class = scores * (labels == torch.arange(self.bbox_head.num_classes)[:, None]).to(scores.dtype)
    kept = ONNXNMSop.apply(boxes[None], by_class[None], limit, iou_thr, score_thr)[:, 2]
    kept = kept[best_first(scores[kept], limit)]
    dets, labels = torch.cat([boxes, scores[:, None]], 1)[kept], labels[kept]
    # MMDeploy drops rows of zeros. One keeps the output from being empty; its TensorRT wrapper needs a fixed size.
    if get_ir_config(config).get("dynamic_axes"):
        return F.pad(dets, (0, 0, 0, 1))[None], F.pad(labels, (0, 1))[None]
    rows = torch.tensor(range(limit))
    dets, labels = F.pad(dets, (0, 0, 0, limit)), F.pad(labels, (0, limit))
    return dets.index_select(0, rows)[None], labels.index_select(0, rows)[None]
