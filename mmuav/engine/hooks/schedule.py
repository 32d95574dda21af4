import math
from collections.abc import Sequence
from typing import Any

from mmengine.hooks import ParamSchedulerHook

from mmuav.errors import UserError
from mmuav.registry import HOOKS

_LONGEST_WARMUP = 0.3  # of the schedule, however short that is


@HOOKS.register_module()
class ScheduleHook(ParamSchedulerHook):
    """Sets the rate, the momentum and the accumulation from the loop's progress alone, so it has no state.

    The rate falls to `final` times its start along a `cosine` or a `linear` path, or by a tenth at each `step`
    of `milestones`, which are fractions of the schedule. Gradients add up to `nominal_batch` images.

    A config's `param_scheduler` takes over the rate and the momentum, their warm-up included.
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
        self.shape = shape
        self.final = final
        self.milestones = milestones
        self.warmup_epochs = warmup_epochs
        self.warmup_iters = warmup_iters
        self.warmup_momentum = warmup_momentum
        self.warmup_bias_lr = warmup_bias_lr
        self.nominal_batch = nominal_batch

    def factor(self, progress: float) -> float:
        if self.shape == "step":
            return 0.1 ** sum(progress >= milestone for milestone in self.milestones)
        left = (1 + math.cos(math.pi * progress)) / 2 if self.shape == "cosine" else 1 - progress
        return self.final + (1 - self.final) * left

    def before_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None) -> None:
        loop, wrapper = runner.train_loop, runner.optim_wrapper
        progress = loop.state.progress
        steps = max(self.warmup_epochs * loop.epoch_iters, self.warmup_iters, 1)
        # By time, the first step has no progress behind it, and a rate of zero would waste it.
        warm = min(max((loop.iter + 1) / steps, progress / _LONGEST_WARMUP), 1.0)
        if self.nominal_batch:
            wrapper.summed_batches = max(round(1 + warm * (self.nominal_batch / loop.batch_size - 1)), 1)
        if not runner.param_schedulers:
            for group in wrapper.param_groups:
                self._set(group, wrapper.defaults["lr"], self.factor(progress), warm)
        elif loop.budget:
            self._catch_up(runner, progress)

    def _set(self, group: dict, base_lr: float, factor: float, warm: float) -> None:
        rate = group.setdefault("initial_lr", group["lr"])
        # The high start for biases is SGD's, and is scaled as the group's own rate is.
        starts_high = group.get("role") == "bias" and "nesterov" in group and base_lr
        start = self.warmup_bias_lr * rate / base_lr if starts_high else 0.0
        group["lr"] = start + warm * (rate * factor - start)
        if self.warmup_momentum is not None and group.get("momentum"):
            momentum = group.setdefault("initial_momentum", group["momentum"])
            group["momentum"] = self.warmup_momentum + warm * (momentum - self.warmup_momentum)

    @staticmethod
    def _catch_up(runner: Any, progress: float) -> None:
        """A time budget stretches or squeezes the config's epochs and steps, and its schedulers with them."""
        for scheduler in runner.param_schedulers:
            due = int(progress * (runner.max_epochs if scheduler.by_epoch else runner.max_iters))
            for _ in range(due - scheduler._global_step):
                scheduler.step()

    def after_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        if not runner.train_loop.budget:
            super().after_train_iter(runner, batch_idx)

    def after_train_epoch(self, runner: Any) -> None:
        if not runner.train_loop.budget:
            super().after_train_epoch(runner)
