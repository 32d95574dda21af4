"""Building parts from configs, with what they need to know about the parts before them."""

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from mmengine.config import ConfigDict
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import DefaultScope, Registry
from torch import Tensor, nn

from mmuav.errors import UserError
from mmuav.registry import MODELS, class_of

_PROBE_SIDE = 256


class Pyramid(NamedTuple):
    """What a backbone or a neck gives, finest level first."""

    channels: list[int]
    strides: list[int]
    maps: Sequence[Tensor]


def build_part(config: dict, registry: Registry = MODELS, **facts: Any) -> Any:
    """Fills in those `facts` that the part asks for and that `config` leaves out."""
    asked = inspect.signature(class_of(registry, config)).parameters
    return registry.build(config, default_args={key: value for key, value in facts.items() if key in asked})


@torch.no_grad()
def measure(part: nn.Module, name: str, before: Pyramid | None = None, channels: int = 3) -> Pyramid:
    """Run a backbone on a blank image, or a neck on the levels `before` it."""
    part.eval()
    maps = part(before.maps if before else torch.zeros(1, channels, _PROBE_SIDE, _PROBE_SIDE))
    part.train()
    strides = [2 ** round(math.log2(_PROBE_SIDE / level.shape[-1])) for level in maps]
    if isinstance(maps, Tensor) or strides != sorted(set(strides)):
        raise UserError(f"model.{name} must give maps that grow coarser, but their strides are {strides}")
    return Pyramid([level.shape[1] for level in maps], strides, maps)


def in_scope[Result](scope: str | None, work: Callable[[], Result]) -> Result:
    """Do `work` where a name with no scope means `scope`'s."""
    if DefaultScope.get_current_instance() is None:
        DefaultScope.get_instance("mmuav", scope_name="mmuav")
    with DefaultScope.overwrite_default_scope(scope):
        return work()


def build_model(config: dict, scope: str | None) -> Any:
    model = in_scope(scope, lambda: MODELS.build(ConfigDict(config)))  # upstream reads options as attributes
    return revert_sync_batchnorm(model).to(memory_format=torch.channels_last)
