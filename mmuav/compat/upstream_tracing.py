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
    def __torch_function__(self, function: Callable, types: Any, args: Sequence = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function in _OUT_OF_PLACE:  # on a slice, the tracer follows only an assignment
            return args[0].copy_(_OUT_OF_PLACE[function](*args, **kwargs))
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


@contextmanager
def traceable() -> Iterator[None]:
    from mmcv.ops.nms import NMSop
    from mmdet.models.roi_heads import SingleRoIExtractor
    from torchvision.ops import nms

    with (
        mock.patch.object(SingleRoIExtractor, "forward", _pool_every_level),
        mock.patch.object(NMSop, "apply", lambda *args: nms(*args[:3])),
        _Rewriting(),
    ):
        yield
