"""MMEngine's loop by epochs, with a length in epochs, steps or wall time, and able to resume at any step."""

import math
import time
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import torch
from mmengine import dist
from mmengine.runner import EpochBasedTrainLoop
from torch import Tensor

from mmuav.checkpoints.format import LAST
from mmuav.datasets.base import BatchRequest, TrainingDataset
from mmuav.engine.budget import TimeBudget
from mmuav.engine.cuda_graphs import CudaGraphs
from mmuav.engine.loaders import training_loader
from mmuav.errors import UserError
from mmuav.interrupts import Interrupted, deferred_signals
from mmuav.registry import LOOPS

_MAX_FAILURES = 10


@dataclass
class LoopState:
    """What a resumed run needs besides weights, optimiser, epoch and step."""

    epoch_start: int | None = 0  # the step at which this epoch began
    progress: float = 0.0
    seconds: float = 0.0  # with start-up and validation
    settled: int = 0  # the last step whose validation, if due, is done
    val_seconds: float = 0.0
    best_score: float = -1.0
    best_iter: int = 0
    hard_negatives: list[list[float]] = field(default_factory=list)
    history: list[dict[str, float]] = field(default_factory=list)  # losses and scores, each with its `iter`

    @property
    def validations(self) -> list[dict[str, float]]:
        return [entry for entry in self.history if "loss" not in entry]

    @property
    def best_metrics(self) -> dict[str, float]:
        return next((entry for entry in self.validations if entry["iter"] == self.best_iter), {})


@LOOPS.register_module()
class TrainLoop(EpochBasedTrainLoop):
    """Runs for `minutes` if given, else for `max_iters` if given, else for `max_epochs`.

    `progress` goes from 0 to 1 in every case, and schedules follow it. The last `final_epochs` of `max_epochs`
    are the final stretch. It stops early after `patience` epochs with no better score. The dataloader's
    `batch_size` is the global one. With `cuda_graph`, a GPU replays the dense part of a `UAVDetector` without SyncBN.

    Hooks get upstream's calls, and two more: `after_train_step` once a step is counted, and `after_settled_epoch`
    once an epoch is counted and validated.
    """

    _epoch: int
    _iter: int

    def __init__(
        self,
        runner: Any,
        dataloader: dict,
        max_epochs: int,
        max_iters: int | None = None,
        minutes: float | None = None,
        final_epochs: int = 0,
        patience: int | None = None,
        cuda_graph: bool = False,
        **validation: Any,
    ) -> None:
        lengths = (max_epochs, max_iters, minutes, validation.get("val_interval"))
        if any(length is not None and length <= 0 for length in lengths):
            raise UserError("Epochs, steps, minutes and the validation interval must be above zero")
        self.dataset = runner.build_dataset(dataloader["dataset"])
        if not isinstance(self.dataset, TrainingDataset):
            raise UserError(f"train_dataloader.dataset: {type(self.dataset).__name__} needs a stock train_cfg")
        super().__init__(runner, training_loader(self.dataset, dataloader, runner.seed), max_epochs, **validation)
        self.requests = self.dataloader.sampler
        self.requests.position = lambda: (self.epoch, self.iter - self.epoch_start)
        self.requests.request = self._request
        self.batch_size = self.requests.batch_size
        self.epoch_iters = len(self.requests)
        self.budget = TimeBudget(minutes * 60) if minutes else None
        self.patience = patience
        graphed = cuda_graph and torch.cuda.is_available()
        self._stepping = CudaGraphs(runner.plain_model).replaying if graphed else nullcontext
        self.final_progress = 1 - min(final_epochs, max_epochs // 2) / max_epochs
        self.state = LoopState()
        self._steps = max_iters
        self._signals: list[int] = []

    @property
    def epoch_start(self) -> int:
        start = self.state.epoch_start
        return self.epoch * self.epoch_iters if start is None else start

    @property
    def max_iters(self) -> int:
        if self.budget:
            return self._steps or self._max_iters
        return self._steps or self.epoch_start + (self._max_epochs - self.epoch) * self.epoch_iters

    @property
    def max_epochs(self) -> int:
        if self.budget or not self._steps:
            return self._max_epochs
        return self.epoch + math.ceil((self._steps - self.epoch_start) / self.epoch_iters)

    def _request(self, step_in_epoch: int, indices: list[int] | None) -> BatchRequest:
        state, step = self.state, self.epoch_start + step_in_epoch
        progress = state.progress if self.budget else step / self.max_iters
        return BatchRequest(
            self.runner.seed,
            step,
            self.batch_size,
            self.requests.slots,
            indices,
            final=progress >= self.final_progress - 1e-9,
            hard_negatives=np.array(state.hard_negatives) if state.hard_negatives else None,
        )

    def state_dict(self, epoch: int, step: int) -> dict:
        """Upstream's hooks save before the loop has counted, and say what the `epoch` and `step` are about to be."""
        return asdict(self.state) | dict(epoch_start=step if epoch > self.epoch else self.epoch_start)

    def load_state_dict(self, state: dict) -> None:
        self.state = LoopState(**state)

    def run(self) -> torch.nn.Module:
        runner = self.runner
        self._origin = runner.started - self.state.seconds
        self.dataset.prepare()
        runner.call_hook("before_train")
        if self.budget and runner.val_loop is not None:
            self.budget.val_cost = runner.val_loop.fit_into(self.budget.longest_validation)
        self._read_clock()
        if not self.budget:
            self.state.progress = self.iter / self.max_iters  # a resumed run may have a new length
        with deferred_signals() as self._signals:
            try:
                self._train()
            except Interrupted as stop:
                runner.save_good_checkpoint(LAST)
                dist.barrier()  # a launcher kills the other ranks as soon as one exits
                raise Interrupted(stop.number, f"Stopped at step {self.iter} and saved. --resume goes on.") from None
        runner.call_hook("after_train")
        return runner.model

    @property
    def _done(self) -> bool:
        return self.state.progress >= 1 or self.stop_training

    def _train(self) -> None:
        while True:
            if self.iter == self.epoch_start and self.state.settled < self.iter:
                self._settle_epoch()
            if self.state.settled == self.iter and (self._done or self._out_of_patience()):
                return
            self.run_epoch()

    def run_epoch(self) -> None:
        runner = self.runner
        runner.message_hub.update_info("epoch", self.epoch)  # some upstream heads change their assigner by it
        runner.call_hook("before_train_epoch")
        runner.model.train()
        batches = iter(self.dataloader)
        while not self._done and (index := self.iter - self.epoch_start) < self.epoch_iters:
            self.run_iter(index, next(batches))
        if self._done:
            self._check_finite(2)
        runner.call_hook("after_train_epoch")
        self._epoch += 1
        self.state.epoch_start = self.iter

    def run_iter(self, idx: int, data_batch: Any) -> None:
        runner = self.runner
        runner.call_hook("before_train_iter", batch_idx=idx, data_batch=data_batch)
        with self._stepping():
            outputs = _on_host(runner.model.train_step(data_batch, optim_wrapper=runner.optim_wrapper))
        runner.call_hook("after_train_iter", batch_idx=idx, data_batch=data_batch, outputs=outputs)
        self._iter += 1
        began = self.state.seconds
        self._read_clock()
        progress = self.iter / self.max_iters
        if self.budget:
            progress = self.budget.progress_after(self.state.progress, began, self.state.seconds)
        self.state.progress, number = _largest_of_ranks(progress, self._signal)
        self._check_finite(_MAX_FAILURES)
        runner.call_hook("after_train_step")
        self._stop_for(number or self._signal * (not dist.is_distributed()))

    def _read_clock(self) -> None:
        self.state.seconds = time.time() - self._origin

    @property
    def _signal(self) -> int:
        return self._signals[0] if self._signals else 0

    @staticmethod
    def _stop_for(number: float) -> None:
        if number:
            raise Interrupted(int(number))

    def check_signals(self) -> None:
        self._stop_for(*_largest_of_ranks(self._signal))

    def _check_finite(self, allowed: int) -> None:
        if (failures := self.runner.failed_steps) >= allowed:
            raise UserError(
                f"The loss or its gradient was not finite {failures} times in a row, up to step {self.iter}. The last "
                f"good checkpoint in {self.runner.work_dir} is untouched. Lower optim_wrapper.optimizer.lr, or set "
                "optim_wrapper.precision=fp32."
            )

    def _validation_due(self) -> bool:
        if self.budget:
            too_dear = not self.budget.affords_validation(self.state.val_seconds, self.state.seconds)
            return not _largest_of_ranks(too_dear)[0]
        self._decide_current_val_interval()
        return self.epoch % self.val_interval == 0

    def _settle_epoch(self) -> None:
        runner, state = self.runner, self.state
        if runner.val_loop is not None and (self._done or (self.epoch >= self.val_begin and self._validation_due())):
            began = state.seconds
            runner.val_loop.run()
            self._read_clock()
            state.val_seconds += state.seconds - began
        state.settled = self.iter
        runner.call_hook("after_settled_epoch")

    def _out_of_patience(self) -> bool:
        # A time budget validates rarely, and its schedule must run to the end to pay off.
        if self.budget or not self.patience:
            return False
        validations = self.state.validations
        if not validations or validations[-1]["iter"] - self.state.best_iter < self.patience * self.epoch_iters:
            return False
        self.runner.logger.info(f"No better score for {self.patience} epochs: stopping.")
        return True


def _on_host(outputs: dict[str, Tensor]) -> dict[str, Tensor]:
    """The losses in one transfer, so that no hook that reads one waits for a GPU again."""
    names = [name for name, value in outputs.items() if not value.ndim]
    return {**outputs, **dict(zip(names, torch.stack([outputs[name].detach().float() for name in names]).cpu()))}


def _largest_of_ranks(*values: float) -> list[float]:
    if not dist.is_distributed():
        return list(values)
    shared = torch.tensor(values, dtype=torch.float64)
    dist.all_reduce(shared, "max")
    return shared.tolist()
