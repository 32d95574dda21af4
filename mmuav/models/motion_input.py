"""Motion planes into any backbone, through a wider first convolution."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmuav.errors import UserError

COLOURS = 3


def fit_planes(weight: Tensor, channels: int) -> Tensor:
    """A first convolution's weights for another number of motion planes. New ones start without effect."""
    return F.pad(weight, (0, 0, 0, 0, 0, channels - weight.shape[1]))


def _take_weights_for_stills(conv: Any, weights: dict[str, Tensor], prefix: str, *args: Any) -> None:
    if (weight := weights.get(f"{prefix}weight")) is not None and weight.shape[1:2] == (COLOURS,):
        weights[f"{prefix}weight"] = fit_planes(weight, conv.in_channels)


def input_layer(backbone: nn.Module) -> Any:
    return next((module for module in backbone.modules() if isinstance(module, nn.Conv2d)), None)


def add_planes(backbone: nn.Module, planes: int) -> None:
    conv = input_layer(backbone)
    if conv is None or (conv.in_channels, conv.groups) != (COLOURS, 1):
        raise UserError("model.motion_gaps needs a backbone that begins with a convolution of the three colours")
    conv.in_channels += planes
    conv.weight = nn.Parameter(torch.cat([conv.weight, *[conv.weight[:, :1].roll(n + 1, 0) for n in range(planes)]], 1))
    conv.register_load_state_dict_pre_hook(_take_weights_for_stills)
