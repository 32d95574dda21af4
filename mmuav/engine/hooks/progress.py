import datetime
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from mmengine import dist
from mmengine.hooks import Hook

from mmuav.registry import HOOKS


def _clock(seconds: float) -> str:
    return str(datetime.timedelta(seconds=round(seconds)))


@HOOKS.register_module()
class ProgressHook(Hook):
    """Logs losses, rate and time left every `seconds`, logs scores, and draws both in `curves.png`."""

    priority = "BELOW_NORMAL"

    def __init__(self, seconds: float = 10.0) -> None:
        self.seconds = seconds
        self._losses: dict[str, list[float]] = defaultdict(list)
        self._logged = time.time()
        self._first: tuple[float, float] | None = None  # time and progress after the first step, which is slow

    def before_train(self, runner: Any) -> None:
        self._logged = self._drawn = time.time()

    def after_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        summed = hasattr(getattr(runner.plain_model, "bbox_head", None), "false_alarms")  # our heads sum over images
        images = len(data_batch["inputs"]) * runner.world_size if summed else 1
        for name, value in outputs.items():
            if "loss" in name:
                self._losses[name].append(float(value.detach()) / images)

    def after_train_step(self, runner: Any) -> None:
        loop, now = runner.train_loop, time.time()
        state = loop.state
        if now - self._logged < self.seconds and self._first and state.progress < 1:
            return
        rate = len(self._losses["loss"]) * loop.batch_size / (now - self._logged)
        losses = {name: float(np.mean(values)) for name, values in self._losses.items()}
        learning_rate = runner.optim_wrapper.param_groups[0]["lr"]
        self._record(runner, dict(**losses, lr=learning_rate, images_per_second=rate))
        left = "?"
        if loop.budget:
            left = _clock(max(loop.budget - state.seconds, 0))
        elif self._first:
            left = _clock((now - self._first[0]) * (1 - state.progress) / (state.progress - self._first[1]))
        self._first = self._first or (now, state.progress)
        runner.logger.info(
            f"{state.progress:4.0%}  epoch {state.iter / loop.epoch_iters:.2f}  step {state.iter}  "
            + "".join(f"{name} {value:.3f}  " for name, value in losses.items())
            + f"lr {learning_rate:.2e}  {rate:.1f} images/s  {left} left"
        )
        self._losses.clear()
        self._logged = now

    def after_val_iter(self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        self._scoring(runner, batch_idx, len(runner.val_dataloader))

    def after_test_iter(self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        self._scoring(runner, batch_idx, len(runner.test_dataloader))

    def _scoring(self, runner: Any, index: int, count: int) -> None:
        now = time.time()
        if index == 0:
            self._began = self._reported = now
        elif now - self._reported > self.seconds:
            runner.logger.info(f"scoring {index / count:.0%}  {_clock((now - self._began) * (count / index - 1))} left")
            self._reported = now

    def after_val_epoch(self, runner: Any, metrics: Any = None) -> None:
        self._logged += time.time() - self._began
        self._record(runner, {name.rpartition("/")[2]: float(value) for name, value in metrics.items()})
        self.after_test_epoch(runner, metrics)
        if time.time() - self._drawn > 30 * self.seconds:
            self.after_train(runner)

    def after_test_epoch(self, runner: Any, metrics: Any = None) -> None:
        runner.logger.info("  ".join(f"{name} {value:.4f}" for name, value in metrics.items()))

    def after_train(self, runner: Any) -> None:
        if dist.is_main_process():
            from mmuav.evaluation.plots import plot_history

            plot_history(runner.train_loop.state.history, Path(runner.work_dir) / "curves.png")
        self._drawn = time.time()

    @staticmethod
    def _record(runner: Any, scalars: dict[str, float]) -> None:
        state = runner.train_loop.state
        state.history.append(dict(iter=state.iter, seconds=state.seconds, **scalars))
        runner.visualizer.add_scalars(dict(scalars), step=state.iter)
