import datetime
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from mmengine import dist
from mmengine.hooks import Hook

from mmuav.io.ownership import Ledger
from mmuav.registry import HOOKS


def _clock(seconds: float) -> str:
    return str(datetime.timedelta(seconds=round(seconds)))


@HOOKS.register_module()
class ProgressHook(Hook):
    """Logs losses, rate and time left every `seconds` or `interval` steps. Logs scores, and draws `curves.png`."""

    priority = "LOWEST"

    def __init__(self, seconds: float = 10.0, interval: int | None = None) -> None:
        self.seconds = seconds
        self.interval = interval
        self._losses: dict[str, list[float]] = defaultdict(list)
        self._logged = self._drawn = time.time()
        self._first: tuple[float, float] | None = None  # time and progress after the first step, which is slow

    def before_train(self, runner: Any) -> None:
        self._logged = self._drawn = time.time()

    def before_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None) -> None:
        self._learning_rate = runner.optim_wrapper.param_groups[0]["lr"]

    def after_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        for name, value in outputs.items():
            if "loss" in name:
                self._losses[name].append(float(value))

    def _time_left(self, loop: Any, now: float) -> str:
        state = loop.state
        if loop.budget:
            return _clock(max(loop.budget.seconds - state.seconds, 0))
        if not self._first:
            return "?"
        return _clock((now - self._first[0]) * (1 - state.progress) / (state.progress - self._first[1]))

    def after_train_step(self, runner: Any) -> None:
        loop, now = runner.train_loop, time.time()
        state = loop.state
        due = loop.iter % self.interval == 0 if self.interval else now - self._logged >= self.seconds
        if self._first and state.progress < 1 and not due:
            return
        rate = len(self._losses["loss"]) * loop.batch_size / (now - self._logged)
        losses = {name: float(np.mean(values)) for name, values in self._losses.items()}
        scalars = dict(**losses, lr=self._learning_rate, images_per_second=rate)
        state.history.append(dict(iter=loop.iter, seconds=state.seconds, **scalars))
        runner.visualizer.add_scalars(scalars, step=loop.iter)
        epoch = loop.epoch + (loop.iter - loop.epoch_start) / loop.epoch_iters
        runner.logger.info(
            f"{state.progress:4.0%}  epoch {epoch:.2f}  step {loop.iter}  "
            + "".join(f"{name} {value:.3f}  " for name, value in losses.items())
            + f"lr {self._learning_rate:.2e}  {rate:.1f} images/s  {self._time_left(loop, now)} left"
        )
        self._first = self._first or (now, state.progress)
        self._losses.clear()
        self._logged = now

    def before_val_epoch(self, runner: Any) -> None:
        self._began = self._reported = time.time()

    before_test_epoch = before_val_epoch

    def after_val_iter(self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        self._log_scoring(runner, (batch_idx + 1) / len(runner.val_dataloader))

    def after_test_iter(self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        self._log_scoring(runner, (batch_idx + 1) / len(runner.test_dataloader))

    def _log_scoring(self, runner: Any, done: float) -> None:
        now = time.time()
        if now - self._reported > self.seconds:
            runner.logger.info(f"scoring {done:.0%}  {_clock((now - self._began) * (1 / done - 1))} left")
            self._reported = now

    def after_val_epoch(self, runner: Any, metrics: Any = None) -> None:
        self.after_test_epoch(runner, metrics)
        if runner.is_training:
            self._logged += time.time() - self._began
            runner.visualizer.add_scalars(dict(metrics), step=runner.iter)
            if time.time() - self._drawn > 30 * self.seconds:
                self.after_train(runner)

    def after_test_epoch(self, runner: Any, metrics: Any = None) -> None:
        runner.logger.info("  ".join(f"{name} {value:.4f}" for name, value in metrics.items()))

    def after_train(self, runner: Any) -> None:
        if dist.is_main_process():
            from mmuav.evaluation.plots import plot_history, png

            Ledger(Path(runner.work_dir)).write("curves.png", png(plot_history(runner.train_loop.state.history)))
        self._drawn = time.time()
