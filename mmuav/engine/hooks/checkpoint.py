from pathlib import Path
from typing import Any

from mmengine import dist, hooks

from mmuav.checkpoints.format import BEST, LAST
from mmuav.errors import UserError
from mmuav.registry import HOOKS


@HOOKS.register_module()
class CheckpointHook(hooks.CheckpointHook):
    """Writes `last.pth` after each epoch and every `minutes`, and `best.pth` when `metric` improves.

    It also does what upstream's hook does for any of its `stock` keys, such as `interval`.
    """

    def __init__(self, metric: str = "mAP", minutes: float = 5.0, **stock: Any) -> None:
        super().__init__(**{"save_last": "interval" in stock, **stock})
        self.metric = metric
        self.seconds = minutes * 60

    def before_train(self, runner: Any) -> None:
        super().before_train(runner)
        self._saved_at = runner.train_loop.state.seconds

    def _save_last(self, runner: Any) -> None:
        runner.save_good_checkpoint(LAST)
        self._saved_at = runner.train_loop.state.seconds

    def _score(self, metrics: dict[str, float]) -> float:
        """Under its own name, or under one such as `coco/bbox_mAP`."""
        names = [
            name for name in metrics if name == self.metric or name.endswith((f"/{self.metric}", f"_{self.metric}"))
        ]
        if metrics and not names:
            raise UserError(f"default_hooks.checkpoint.metric must be one of {list(metrics)}, not {self.metric!r}")
        return float(metrics[names[0]]) if names else 0.0

    def after_val_epoch(self, runner: Any, metrics: Any = None) -> None:
        if not runner.is_training:
            return
        state, score = runner.train_loop.state, self._score(metrics)
        numbers = {name.rpartition("/")[2]: float(value) for name, value in metrics.items()}
        state.history.append(dict(iter=runner.iter, seconds=state.seconds, **numbers))
        if score > state.best_score or score == state.best_score == 0:  # before any hit, newer is better
            if not Path(runner.work_dir, LAST).exists():
                self._save_last(runner)  # a run killed with only a best checkpoint could not be resumed
            state.best_score = score
            state.best_iter = runner.iter
            runner.save_good_checkpoint(BEST)
        if self.save_best:
            super().after_val_epoch(runner, metrics)

    def after_train_step(self, runner: Any) -> None:
        if dist.is_main_process() and runner.train_loop.state.seconds - self._saved_at > self.seconds:
            self._save_last(runner)

    def after_settled_epoch(self, runner: Any) -> None:
        self._save_last(runner)
