"""Validation and testing on a folded copy of the weights that will be deployed."""

import copy
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmengine import dist, runner
from mmengine.dataset import DefaultSampler
from torch.utils.data import DataLoader

from mmuav.models.detector import fold
from mmuav.registry import LOOPS

_TIMING_MARGIN = 1.1


@contextmanager
def _deployed(owner: Any) -> Iterator[None]:
    trained = owner.model
    owner.model = fold(copy.deepcopy(owner.averaged or owner.plain_model))
    try:
        yield
    finally:
        owner.model = trained


@LOOPS.register_module()
class ValLoop(runner.ValLoop):
    dataloader: DataLoader

    def run(self) -> dict:
        with _deployed(self.runner):
            return super().run()

    def run_iter(self, idx: int, data_batch: dict) -> None:
        getattr(self.runner.train_loop, "check_signals", lambda: None)()
        super().run_iter(idx, data_batch)

    def fit_into(self, seconds: float) -> float:
        """Thin the images evenly until a run takes at most `seconds`, and give the time that it should take."""
        dataset: Any = self.dataloader.dataset
        times = []
        with _deployed(self.runner), torch.no_grad():
            for index in (0, 0, len(dataset) // 2, len(dataset) - 1):
                began = time.time()
                self.runner.model.val_step(self.dataloader.collate_fn([dataset[index]]))
                times.append(time.time() - began)
        shared = [_TIMING_MARGIN * sorted(times)[1] * len(dataset) / dist.get_world_size()]
        dist.broadcast_object_list(shared)
        stride = min(int(shared[0] // seconds) + 1, max(len(dataset) // 8, 1))
        if stride > 1:
            self.runner.logger.info(f"To fit the time, validation uses 1 image in {stride}; `mmuav test` scores all.")
            dataset.records = dataset.records[::stride]
            sampler: Any = self.dataloader.sampler
            DefaultSampler.__init__(sampler, dataset, shuffle=False)
        return shared[0] / stride


@LOOPS.register_module()
class TestLoop(runner.TestLoop):
    def run(self) -> dict:
        with _deployed(self.runner):
            return super().run()
