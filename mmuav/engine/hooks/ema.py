import math
from typing import Any

import torch
from mmengine import dist, hooks
from mmengine.model.averaged_model import BaseAveragedModel
from torch import Tensor, nn

from mmuav.registry import HOOKS, MODELS


def _floats(model: nn.Module) -> list[Tensor]:
    return [tensor for tensor in (*model.parameters(), *model.buffers()) if tensor.is_floating_point()]


@MODELS.register_module()
class RampEMA(BaseAveragedModel):
    """An average of weights and statistics whose decay rises to `decay` over about `ramp` updates."""

    def __init__(self, model: nn.Module, decay: float = 0.9999, ramp: float = 2000) -> None:
        super().__init__(model, update_buffers=True)
        self.decay = decay
        self.ramp = ramp
        self.averaged = _floats(self.module)
        self.trained = _floats(model)

    def update_parameters(self, model: nn.Module) -> None:
        self.steps += 1
        self.avg_func(self.averaged, self.trained, int(self.steps))

    @torch.no_grad()
    def avg_func(self, averaged: list[Tensor], trained: list[Tensor], steps: int) -> None:
        torch._foreach_lerp_(averaged, trained, 1 - self.decay * (1 - math.exp(-steps / self.ramp)))


@HOOKS.register_module()
class EMAHook(hooks.EMAHook):
    """Upstream's hook, moving once an optimiser step and not once a batch. With `decay` or `ramp`, a `RampEMA`."""

    def __init__(self, **options: Any) -> None:
        ours = dict(ema_type="mmuav.RampEMA") if options.keys() & {"decay", "ramp"} else {}
        super().__init__(**ours | options)

    def before_train(self, runner: Any) -> None:
        super().before_train(runner)
        if not self.ema_model.steps:  # the copy was made before the weights were initialised or loaded
            self.ema_model.module.load_state_dict(self.src_model.state_dict())

    @torch.no_grad()
    def after_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        if getattr(runner.optim_wrapper, "pending", 0):
            return
        if not runner.failed_steps:
            return super().after_train_iter(runner, batch_idx)
        # An overflow skips the step but has already reached the running statistics, where it would stay.
        for trained, averaged in zip(_floats(self.src_model), _floats(self.ema_model.module)):
            trained.copy_(trained.where(trained.isfinite(), averaged))

    def after_train_epoch(self, runner: Any) -> None:
        """Without SyncBN, each rank has its own running statistics."""
        dist.all_reduce_params([x for x in self.ema_model.buffers() if x.is_floating_point()], op="mean")
