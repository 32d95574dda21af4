import math
from collections.abc import Sequence
from typing import Any

from mmengine.hooks import Hook

from mmuav.errors import UserError
from mmuav.registry import HOOKS

_LONGEST_WARMUP = 0.3  # of the schedule, however short that is


@HOOKS.register_module()
class ScheduleHook(Hook):
    """Sets the rate, the momentum and the accumulation from the loop's progress alone, so it has no state.

    The rate falls to `final` times its start along a `cosine` or a `linear` path, or by a tenth at each `step`
    of `milestones`, which are fractions of the schedule. Gradients add up to `nominal_batch` images.
    """

    priority = "HIGHEST"

    def __init__(
        self,
        shape: str = "cosine",
        final: float = 0.01,
        milestones: Sequence[float] = (),
        warmup_epochs: float = 3.0,
        warmup_iters: int = 100,
        warmup_momentum: float | None = None,
        warmup_bias_lr: float = 0.0,
        nominal_batch: int | None = None,
    ) -> None:
        if shape not in ("cosine", "linear", "step"):
            raise UserError(f"The schedule's shape must be cosine, linear or step, not {shape!r}")
        self.shape, self.final, self.milestones = shape, final, milestones
        self.warmup_epochs, self.warmup_iters = warmup_epochs, warmup_iters
        self.warmup_momentum, self.warmup_bias_lr, self.nominal_batch = warmup_momentum, warmup_bias_lr, nominal_batch

    def factor(self, progress: float) -> float:
        if self.shape == "step":
            return 0.1 ** sum(progress >= milestone for milestone in self.milestones)
        left = (1 + math.cos(math.pi * progress)) / 2 if self.shape == "cosine" else 1 - progress
        return self.final + (1 - self.final) * left

    def before_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None) -> None:
        loop, wrapper = runner.train_loop, runner.optim_wrapper
        progress, steps = loop.state.progress, max(self.warmup_epochs * loop.epoch_iters, self.warmup_iters, 1)
        # By time, the first step has no progress behind it, and a rate of zero would waste it.
        warm = min(max((loop.iter + 1) / steps, progress / _LONGEST_WARMUP), 1.0)
        for group in wrapper.param_groups:
            start = self.warmup_bias_lr if group.get("role") == "bias" else 0.0
            group["lr"] = start + warm * (group.setdefault("initial_lr", group["lr"]) * self.factor(progress) - start)
            if self.warmup_momentum is not None and "momentum" in group:
                momentum = group.setdefault("initial_momentum", group["momentum"])
                group["momentum"] = self.warmup_momentum + warm * (momentum - self.warmup_momentum)
        if self.nominal_batch:
            wrapper.accumulate = max(round(1 + warm * (self.nominal_batch / loop.batch_size - 1)), 1)
