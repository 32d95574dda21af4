import copy
import math
from typing import Any

import torch
from mmengine.hooks import Hook

from mmuav.registry import HOOKS


def _floats(model: torch.nn.Module) -> list[torch.Tensor]:
    return [tensor for tensor in (*model.parameters(), *model.buffers()) if tensor.is_floating_point()]


@HOOKS.register_module()
class EMAHook(Hook):
    """Keeps `runner.averaged`, which validation scores and checkpoints hold as their weights.

    The decay rises to `decay` over about `ramp` optimiser steps.
    """

    def __init__(self, decay: float = 0.9999, ramp: float = 2000) -> None:
        self.decay, self.ramp = decay, ramp

    def before_train(self, runner: Any) -> None:
        if runner.averaged is None:
            runner.averaged = copy.deepcopy(runner.plain_model).eval()
        self._averaged, self._trained = _floats(runner.averaged), _floats(runner.plain_model)

    @torch.no_grad()
    def after_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        wrapper = runner.optim_wrapper
        if getattr(wrapper, "pending", 0):
            return
        if getattr(wrapper, "failures", 0):
            # An overflow skips the step but has already reached the running statistics, where it would stay.
            for trained, averaged in zip(self._trained, self._averaged):
                trained.copy_(trained.where(trained.isfinite(), averaged))
            return
        decay = self.decay * (1 - math.exp(-getattr(wrapper, "updates", runner.iter + 1) / self.ramp))
        torch._foreach_lerp_(self._averaged, self._trained, 1 - decay)
