"""A training loop whose length is epochs, steps or wall time, and which resumes at any step."""

import itertools
import math
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import torch
from mmengine import dist
from mmengine.runner.base_loop import BaseLoop
from torch.utils.data import DataLoader

from mmuav.datasets.base import Ticket
from mmuav.errors import UserError
from mmuav.interrupts import Interrupted, deferred_signals, ignore_signals
from mmuav.registry import LOOPS

_MAX_FAILURES = 10
_FINAL_VAL_SHARE, _RUNNING_VAL_SHARE = 0.12, 0.03  # of a time budget
_CLOSING_SECONDS = 2.5  # saving, plotting and exit


@dataclass
class LoopState:
    """What a resumed run needs besides weights and optimiser. `seconds` includes start-up and validation."""

    iter: int = 0
    progress: float = 0.0
    seconds: float = 0.0
    settled: int = 0  # the last step whose validation, if due, is done
    val_seconds: float = 0.0
    best_score: float = -1.0
    best_iter: int = 0
    hard_spots: list[list[float]] = field(default_factory=list)
    history: list[dict[str, float]] = field(default_factory=list)


def _unchanged(batch: dict) -> dict:
    return batch


@LOOPS.register_module()
class TrainLoop(BaseLoop):
    """Runs for `minutes` if given, else for `max_iters` if given, else for `max_epochs`.

    `progress` goes from 0 to 1 in every case, and schedules follow it. The last `final_epochs` of `max_epochs`
    are the final stretch. It stops early after `patience` epochs with no better score. The dataloader's
    `batch_size` is the global one.
    """

    def __init__(
        self,
        runner: Any,
        dataloader: dict,
        max_epochs: int,
        max_iters: int | None = None,
        minutes: float | None = None,
        val_interval: int = 1,
        final_epochs: int = 0,
        patience: int | None = None,
    ) -> None:
        self.dataset, self.batch_size = runner.build_dataset(dataloader["dataset"]), dataloader["batch_size"]
        rank, world = dist.get_dist_info()
        if self.batch_size < world:
            raise UserError(f"The global batch of {self.batch_size} is too small for {world} processes")
        if min(max_epochs, val_interval, 1 if max_iters is None else max_iters) < 1 or not (
            minutes is None or minutes > 0
        ):
            raise UserError("Epochs, steps, minutes and the validation interval must be above zero")
        self.slots = range(self.batch_size * rank // world, self.batch_size * (rank + 1) // world)
        self.epoch_iters = math.ceil(len(self.dataset) / self.batch_size)
        self.max_epochs, self.max_iters = max_epochs, max_iters or max_epochs * self.epoch_iters
        self.budget = minutes * 60 if minutes else None
        self.val_interval, self.patience = val_interval, patience
        self.final_progress = 1 - min(final_epochs, max_epochs // 2) / max_epochs
        self.state, self.stop_training = LoopState(), False
        self._signals: list[int] = []
        self._val_cost = 0.0
        loader = DataLoader(
            self.dataset,
            batch_size=None,
            sampler=_Tickets(self),
            num_workers=dataloader["num_workers"],
            collate_fn=_unchanged,
            worker_init_fn=ignore_signals,
            pin_memory=torch.cuda.is_available(),
        )
        super().__init__(runner, loader)

    @property
    def iter(self) -> int:
        return self.state.iter

    @property
    def epoch(self) -> int:
        return self.state.iter // self.epoch_iters

    def ticket(self, step: int) -> Ticket:
        final = (self.state.progress if self.budget else step / self.max_iters) >= self.final_progress - 1e-9
        spots = np.array(self.state.hard_spots) if self.state.hard_spots else None
        return Ticket(self.runner.seed, step, self.batch_size, self.slots, final, spots)

    def state_dict(self) -> dict:
        return asdict(self.state)

    def load_state_dict(self, state: dict) -> None:
        self.state = LoopState(**state)

    def run(self) -> torch.nn.Module:
        runner, state = self.runner, self.state
        self._origin = runner.started - state.seconds
        self.dataset.prepare()
        runner.call_hook("before_train")
        if self.budget and runner.val_loop is not None:
            self._val_cost = runner.val_loop.fit_into(_FINAL_VAL_SHARE * self.budget)
        with deferred_signals() as self._signals:
            batches = iter(self.dataloader)
            try:
                self._train(batches)
            except Interrupted as stop:
                runner.call_hook("on_interrupt")
                raise Interrupted(stop.number, f"Stopped at step {state.iter} and saved. --resume goes on.") from None
            finally:
                del batches
        runner.call_hook("after_train")
        return runner.model

    def _train(self, batches: Iterator[dict]) -> None:
        runner, state = self.runner, self.state
        state.seconds = time.time() - self._origin
        if not self.budget:
            state.progress = state.iter / self.max_iters  # a resumed run may have a new length
        while True:
            done = state.progress >= 1 or self.stop_training
            if state.settled < state.iter and (done or state.iter % self.epoch_iters == 0):
                self._close_epoch(done)
            if done or self.stop_training or self._out_of_patience():
                break
            if state.iter % self.epoch_iters == 0:
                runner.call_hook("before_train_epoch")
            runner.message_hub.update_info("epoch", self.epoch)  # some upstream heads change their assigner by it
            self.check_signals()
            if not runner.model.training:
                runner.model.train()
            batch, position = next(batches), dict(batch_idx=state.iter % self.epoch_iters)
            runner.call_hook("before_train_iter", data_batch=batch, **position)
            outputs = runner.model.train_step(batch, optim_wrapper=runner.optim_wrapper)
            runner.call_hook("after_train_iter", data_batch=batch, outputs=outputs, **position)
            self._advance()
            self._check_finite(_MAX_FAILURES)
            runner.call_hook("after_train_step")

    def _advance(self) -> None:
        """Count a step, and move the clock and the progress on, the same on every rank."""
        state, before = self.state, self.state.seconds
        state.iter, state.seconds = state.iter + 1, time.time() - self._origin
        if self.budget:
            # The step's share of the time that was left, so that a pause slows the schedule and never skips any.
            spent, left = state.seconds - before, self.budget - state.seconds - self._val_cost - _CLOSING_SECONDS
            state.progress = self._agree(1 - (1 - state.progress) * (left / (left + spent) if left > spent else 0))
        else:
            state.progress = state.iter / self.max_iters

    @staticmethod
    def _agree(value: float) -> float:
        """The largest of the ranks' values."""
        if dist.is_distributed():
            shared = torch.tensor(value, dtype=torch.float64)
            dist.all_reduce(shared, "max")
            return shared.item()
        return value

    def check_signals(self) -> None:
        if number := int(self._agree(self._signals[0] if self._signals else 0)):
            raise Interrupted(number)

    def _check_finite(self, allowed: int) -> None:
        if (failures := getattr(self.runner.optim_wrapper, "failures", 0)) >= allowed:
            raise UserError(
                f"The loss or its gradient was not finite {failures} times in a row, up to step {self.iter}. The last "
                f"good checkpoint in {self.runner.work_dir} is untouched. Lower optim_wrapper.optimizer.lr, or set "
                "optim_wrapper.precision=fp32."
            )

    def _close_epoch(self, done: bool) -> None:
        runner, state = self.runner, self.state
        if done:
            self._check_finite(2)
        runner.average_statistics()
        due = self.epoch % self.val_interval == 0
        if self.budget:
            due = not self._agree(state.val_seconds + self._val_cost > _RUNNING_VAL_SHARE * state.seconds)
        if runner.val_loop is not None and (due or done):
            runner.val_loop.run()
            before, state.seconds = state.seconds, time.time() - self._origin
            state.val_seconds += state.seconds - before
        state.settled = state.iter
        runner.call_hook("after_train_epoch")

    def _out_of_patience(self) -> bool:
        state = self.state
        scored = [entry["iter"] for entry in state.history if "mAP" in entry] if state.settled == state.iter else []
        # A time budget validates rarely, and its schedule must run to the end to pay off.
        if (
            self.budget
            or not (self.patience and scored)
            or scored[-1] - state.best_iter < self.patience * self.epoch_iters
        ):
            return False
        self.runner.logger.info(f"No better score for {self.patience} epochs: stopping.")
        return True


class _Tickets:
    def __init__(self, loop: TrainLoop) -> None:
        self.loop = loop

    def __iter__(self) -> Iterator[Ticket]:
        return map(self.loop.ticket, itertools.count(self.loop.iter))

    def __len__(self) -> int:
        return self.loop.epoch_iters
