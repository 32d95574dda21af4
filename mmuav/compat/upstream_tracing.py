"""What the ONNX tracer gets wrong, or cannot write, in upstream's detectors."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any
from unittest import mock

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

_OUT_OF_PLACE = {Tensor.sigmoid_: Tensor.sigmoid, Tensor.clamp_: Tensor.clamp}


class _Rewriting(TorchFunctionMode):
    _indexed: tuple = (None, None, None)  # the latest part, its whole and its index

    def __torch_function__(self, function: Callable, types: Any, args: Sequence = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        part, whole, index = self._indexed
        if function is Tensor.__getitem__:
            self._indexed = function(*args), *args
            return self._indexed[0]
        if function in _OUT_OF_PLACE and args[0] is part:  # on a slice, the tracer follows only an assignment
            whole[index] = _OUT_OF_PLACE[function](*args, **kwargs)
            return whole[index]
        if function is F.interpolate and kwargs.get("antialias"):
            # Opset 17 lacks it. It resizes a position embedding, which is constant, and no other thread is traced.
            with ThreadPoolExecutor(1) as elsewhere:
                return elsewhere.submit(function, *args, **kwargs).result()
        return function(*args, **kwargs)


def _pool_every_level(self: Any, levels: Sequence[Tensor], rois: Tensor) -> Tensor:
    """Upstream skips a level that has no region, and so would the graph for good."""
    from torchvision.ops import roi_align

    places, pooled = self.map_roi_levels(rois, len(levels)), []
    for index, (layer, level) in enumerate(zip(self.roi_layers, levels)):
        (rows,) = (places == index).nonzero(as_tuple=True)
        options = layer.output_size, layer.spatial_scale, layer.sampling_ratio, layer.aligned
        pooled.append((rows, roi_align(level, rois[rows], *options)))
    rows, features = (torch.cat(column) for column in zip(*pooled))
    return features[rows.argsort()]


def _nms_of_fixed_length(boxes: Tensor, scores: Tensor, iou_threshold: float, *unused: Any) -> Tensor:
    """The last survivor is repeated, since the second stage takes the number of proposals for a constant."""
    from torchvision.ops import nms

    kept = nms(boxes, scores, iou_threshold)
    return torch.cat([kept, kept[-1:].expand(len(boxes))])[: len(boxes)]


@contextmanager
def traceable() -> Iterator[None]:
    from mmcv.ops.nms import NMSop
    from mmdet.models.roi_heads import SingleRoIExtractor

    with (
        mock.patch.object(SingleRoIExtractor, "forward", _pool_every_level),
        mock.patch.object(NMSop, "apply", _nms_of_fixed_length),
        mock.patch("torch.onnx.is_in_onnx_export", lambda: False),  # MMDetection's branch for it imports a lost module
        _Rewriting(),
    ):
        yield
