"""Any registered loss in one of our heads, which do the weighing and the averaging themselves."""

import copy

import torch
from torch import Tensor, nn

from mmuav.errors import UserError
from mmuav.models.building import build_part

# What our heads feed a loss. Upstream's losses that ask for these have other defaults.
_FIXED = dict(use_sigmoid=True, activated=False, bbox_format="xyxy", return_iou=False)


def unreduced(loss: nn.Module, pred: Tensor, target: Tensor) -> Tensor:
    """[N, 1] or [N, D], for `pred` [N, D]. With no rows it is empty, and still attached to `pred`."""
    if not len(pred):
        return pred[:, :1]
    return loss(pred, target, reduction_override="none").reshape(len(pred), -1)


def build_loss(
    key: str, config: dict | None, default: str, loss_weight: float, example: tuple[Tensor, Tensor]
) -> nn.Module:
    """The loss under the head's `key`. It is tried on the `example`, so that a wrong kind stops the run at once."""
    config = {"type": default, **(config or {})}
    config.pop("return_iou", None)  # only changes what is returned
    for name, value in _FIXED.items():
        if config.get(name, value) != value:
            raise UserError(f"model.bbox_head.{key}.{name} must be {value!r} for this head")
    loss = build_part(config, loss_weight=loss_weight, **_FIXED)
    try:
        with torch.no_grad():
            unreduced(copy.deepcopy(loss), *example)
    except (TypeError, ValueError, AssertionError, RuntimeError, IndexError, AttributeError) as error:
        raise UserError(f"model.bbox_head.{key}: {config['type']} cannot serve as this loss: {error}") from error
    return loss
