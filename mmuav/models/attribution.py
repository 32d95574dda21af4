"""Where a detector looks: Grad-CAM with each gradient kept at its own cell.

Grad-CAM itself averages a channel's gradient over the frame, and so lights up all that resembles a tiny object.
"""

import difflib
import functools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmuav.errors import UserError
from mmuav.models.detector import UAVDetector

_PROBE = (128, 192)  # not square, which tells a feature map from other tensors of four axes
_DEFAULT_STRIDES = (4, 8)
_LEAST_SCORE = 0.001
_LISTED_DEPTH = 3


class _Output(NamedTuple):
    """`features` [1, C, H, W] of a `layer`, on a copy of the frame that is shrunk by `zoom`."""

    layer: str
    features: Tensor
    stride: int
    zoom: int


@contextmanager
def _recording(model: UAVDetector, layers: Sequence[str]) -> Iterator[list[_Output]]:
    """The feature maps that `layers` give during one `scan`, in the order that they finish."""
    outputs: list[_Output] = []
    views: list[Sequence[int]] = []

    def record(layer: str, module: nn.Module, inputs: Any, output: Any) -> Any:
        if type(output) in (list, tuple):
            return type(output)(record(layer, module, inputs, part) for part in output)
        if not (isinstance(output, Tensor) and output.ndim == 4 and len(output) == 1 and views):
            return output
        down, across = (side / cells for side, cells in zip(views[-1], output.shape[2:]))
        if abs(down / across - 1) < 0.2:
            zoom = model.bbox_head.settings.zooms[len(views) - 1]
            outputs.append(_Output(layer, output, round(across), zoom))
        return output.clone()  # the next layer may work in place

    with ExitStack() as hooks:
        hooks.enter_context(model.backbone.register_forward_pre_hook(lambda _, x: views.append(x[0].shape[2:])))
        for layer in layers:
            hooks.enter_context(model.get_submodule(layer).register_forward_hook(functools.partial(record, layer)))
        yield outputs


def _strides(model: UAVDetector) -> dict[str, set[int]]:
    """Of each layer that gives feature maps, in the order that they finish."""
    with torch.no_grad(), _recording(model, [name for name, _ in model.named_modules() if name]) as outputs:
        model.scan(torch.zeros(1, 3, *_PROBE))
    strides: dict[str, set[int]] = {}
    for output in outputs:
        if output.zoom == outputs[0].zoom:
            strides.setdefault(output.layer, set()).add(output.stride)
    return strides


def choose_layers(model: UAVDetector, names: Sequence[str] = ()) -> list[str]:
    """`names`, once checked. By default, the backbone's last layers that are fine enough for a tiny object."""
    strides = _strides(model)
    for name in names:
        if name not in strides:
            shown = [layer for layer in strides if layer.count(".") < _LISTED_DEPTH]
            shown += difflib.get_close_matches(name, strides.keys() - shown)
            listed = "".join(f"\n  {x} (stride {', '.join(map(str, sorted(strides[x])))})" for x in shown)
            raise UserError(f"--layer {name}: no such layer gives a feature map. These do, as do their parts:{listed}")
    last = {min(own): layer for layer, own in strides.items() if layer.startswith("backbone.") and len(own) == 1}
    return list(dict.fromkeys(names)) or [last[x] for x in _DEFAULT_STRIDES if x in last] or ["backbone"]


def _evidence(output: _Output, gradient: Tensor, height: int, width: int) -> Tensor:
    features = output.features.detach()
    # Measured from each channel's mean, or a blank sky would count wherever the gradient reaches.
    cells = ((features - features.mean((2, 3), keepdim=True)) * gradient).relu().sum(1, keepdim=True)
    pixels = F.interpolate(cells, scale_factor=output.stride * output.zoom, mode="bilinear")[0, 0]
    return F.pad(pixels, (0, width - pixels.shape[1], 0, height - pixels.shape[0]))


@torch.enable_grad()
def attribute(model: UAVDetector, images: Tensor, layers: Sequence[str], label: int | None) -> tuple[Tensor, float]:
    """For the network's input [1, 3, H, W]: a map [H, W] that peaks at 1, and the best score that it explains.

    It explains each candidate's logit in proportion to its score: that of `label`, or else of its best class.
    """
    with _recording(model, layers) as outputs:
        views = model.scan(images.detach().requires_grad_())
    if label is not None:
        views = [(levels, [level[:, label, None] for level in logits], pixels) for levels, logits, pixels in views]
    scores = model.proposals(views, _LEAST_SCORE)[1]
    if not len(scores):
        return images.new_zeros(images.shape[2:]), 0.0
    target = -torch.log1p(-scores * (1 - 1e-6)).sum()
    outputs = [output for output in outputs if output.features.requires_grad]
    gradients = torch.autograd.grad(target, [output.features for output in outputs], materialize_grads=True)
    maps = {layer: images.new_zeros(images.shape[2:]) for layer in layers}
    for output, gradient in zip(outputs, gradients):
        maps[output.layer] += _evidence(output, gradient, *images.shape[2:])
    return _peaking_at_one(sum(map(_peaking_at_one, maps.values()))), max(scores.tolist())


def _peaking_at_one(heat: Tensor) -> Tensor:
    return heat / heat.max().clamp(min=torch.finfo().tiny)
