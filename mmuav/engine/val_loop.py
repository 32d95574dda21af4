"""Validation and testing on the model as it will be deployed: a folded copy, with its zooms."""

import copy
import functools
import time
from typing import Any

import torch
from mmengine import dist, runner
from mmengine.dataset import DefaultSampler

from mmuav.models.detector import UAVDetector, fold
from mmuav.models.upstream import Upstream
from mmuav.registry import LOOPS

_TIMING_MARGIN = 1.1


class _OnDeployedCopy:
    """The copy is made at the first batch, by when an EMA hook has put its weights in."""

    runner: Any

    @functools.cached_property
    def deployed(self) -> Any:
        model, spec = copy.deepcopy(self.runner.plain_model), self.runner.spec
        needs_zooms = len(spec.zooms) > 1 and not isinstance(model, UAVDetector)
        return Upstream(model, spec) if needs_zooms else fold(model)

    def run(self) -> dict:
        try:
            return super().run()  # type: ignore[misc]
        finally:
            vars(self).pop("deployed", None)

    def run_iter(self, idx: int, data_batch: dict) -> None:
        trained, self.runner.model = self.runner.model, self.deployed
        try:
            super().run_iter(idx, data_batch)  # type: ignore[misc]
        finally:
            self.runner.model = trained


@LOOPS.register_module()
class ValLoop(_OnDeployedCopy, runner.ValLoop):
    def run_iter(self, idx: int, data_batch: dict) -> None:
        getattr(self.runner._train_loop, "check_signals", lambda: None)()
        super().run_iter(idx, data_batch)

    @torch.no_grad()
    def fit_into(self, seconds: float) -> float:
        """Thin the images evenly until a run takes at most `seconds`, and give the time that it should take."""
        dataset = self.dataloader.dataset
        times = []
        for index in (0, 0, len(dataset) // 2, len(dataset) - 1):
            began = time.time()
            self.deployed.val_step(self.dataloader.collate_fn([dataset[index]]))
            times.append(time.time() - began)
        del self.deployed
        shared = [_TIMING_MARGIN * sorted(times)[1] * len(dataset) / dist.get_world_size()]
        dist.broadcast_object_list(shared)
        stride = min(int(shared[0] // seconds) + 1, max(len(dataset) // 8, 1))
        if stride > 1:
            self.runner.logger.info(f"To fit the time, validation uses 1 image in {stride}; `mmuav test` scores all.")
            dataset.records = dataset.records[::stride]
            DefaultSampler.__init__(self.dataloader.sampler, dataset, shuffle=False)
        return shared[0] / stride


@LOOPS.register_module()
class TestLoop(_OnDeployedCopy, runner.TestLoop):
    pass
