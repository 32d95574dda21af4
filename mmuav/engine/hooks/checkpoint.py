from pathlib import Path
from typing import Any

from mmengine import dist
from mmengine.hooks import Hook

from mmuav.checkpoints.format import BEST, LAST
from mmuav.registry import HOOKS


@HOOKS.register_module()
class CheckpointHook(Hook):
    """Writes `last.pth` after each epoch, every `minutes` and on a signal; and `best.pth` when `metric` improves."""

    priority = "VERY_LOW"

    def __init__(self, metric: str = "mAP", minutes: float = 5.0) -> None:
        self.metric, self.seconds = metric, minutes * 60

    def before_train(self, runner: Any) -> None:
        self._saved_at = runner.train_loop.state.seconds

    def _save(self, runner: Any, name: str = LAST) -> None:
        # While steps are failing, what is on disk is the last good state.
        if getattr(runner.optim_wrapper, "failures", 0) < 2:
            runner.save_checkpoint(runner.work_dir, name, save_optimizer=name == LAST)
        self._saved_at = runner.train_loop.state.seconds

    def after_val_epoch(self, runner: Any, metrics: Any = None) -> None:
        state = runner.train_loop.state
        score = next(value for key, value in metrics.items() if key.rpartition("/")[2] == self.metric)
        if score > state.best_score or score == state.best_score == 0:  # before any hit, newer is better
            if not Path(runner.work_dir, LAST).exists():
                self._save(runner)  # a run killed with only a best checkpoint could not be resumed
            state.best_score, state.best_iter = float(score), state.iter
            self._save(runner, BEST)

    def after_train_step(self, runner: Any) -> None:
        if dist.is_main_process() and runner.train_loop.state.seconds - self._saved_at > self.seconds:
            self._save(runner)

    def after_train_epoch(self, runner: Any) -> None:
        self._save(runner)

    def on_interrupt(self, runner: Any) -> None:
        self._save(runner)
        dist.barrier()  # a launcher kills the other ranks as soon as one exits
