"""Data loaders over our datasets, from the stock keys of a config's `*_dataloader`."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from mmengine import dist
from mmengine.dataset import InfiniteSampler
from torch.utils.data import DataLoader

from mmuav.datasets.base import BatchRequest, TrainingDataset
from mmuav.engine.workers import prepare_worker
from mmuav.errors import UserError, refuse_unread
from mmuav.registry import DATA_SAMPLERS

_OURS = ("dataset", "batch_size", "sampler", "drop_last", "num_batch_per_epoch")
_TORCHS = ("num_workers", "persistent_workers", "pin_memory", "prefetch_factor", "timeout", "multiprocessing_context")
_NEIGHBOURS = 256  # images that a batch's mosaics draw on
_MIN_NEIGHBOURING_STEPS = 8


class EpochRequests:
    """An epoch's requests for this rank's batches, from where the loop stands.

    `position` gives the epoch and the steps done in it. `request` completes one from its step in the epoch.
    """

    position: Callable[[], tuple[int, int]]
    request: Callable[[int, list[int] | None], BatchRequest]

    def __init__(self, dataset: TrainingDataset, config: dict, seed: int) -> None:
        self.dataset = dataset
        self.seed = seed
        self.batch_size = config["batch_size"]
        rank, world = dist.get_dist_info()
        if self.batch_size < world:
            raise UserError(f"The global batch of {self.batch_size} is too small for {world} processes")
        self.slots = range(self.batch_size * rank // world, self.batch_size * (rank + 1) // world)
        self.sampler = None
        if config.get("sampler"):
            self.sampler = DATA_SAMPLERS.build(config["sampler"], default_args=dict(dataset=dataset, seed=seed))
        self._endless: Iterator[int] | None = None
        finite = self.sampler is not None and not isinstance(self.sampler, InfiniteSampler)
        samples = len(self.sampler) * world if finite else len(dataset)  # type: ignore[arg-type]
        steps = (math.floor if config.get("drop_last") else math.ceil)(samples / self.batch_size)
        self._steps = config.get("num_batch_per_epoch") or max(steps, 1)

    def __len__(self) -> int:
        return self._steps

    def set_epoch(self, epoch: int) -> None:
        getattr(self.sampler, "set_epoch", lambda epoch: None)(epoch)

    def _sampled(self, epoch: int) -> Iterator[int]:
        if not isinstance(self.sampler, InfiniteSampler):
            return itertools.cycle(self.sampler)  # type: ignore[arg-type]
        if self._endless is None:
            self._endless = itertools.islice(self.sampler, epoch * len(self) * len(self.slots), None)
        return self._endless

    def _images(self, epoch: int) -> np.ndarray:
        """[steps, slots]"""
        if self.sampler is not None:
            return np.fromiter(self._sampled(epoch), int, len(self) * len(self.slots)).reshape(len(self), -1)
        # One order for all ranks, so that their number changes no batch.
        order = np.random.default_rng([self.seed, epoch]).permutation(len(self.dataset))
        return order[np.add.outer(np.arange(len(self)) * self.batch_size, self.slots) % len(order)]

    def _neighbours(self, images: np.ndarray, step: int) -> np.ndarray | None:
        """Of the steps before, or early in an epoch also after. A slot keeps to its own, and so to its machine's."""
        count = max(_NEIGHBOURS // self.batch_size, _MIN_NEIGHBOURING_STEPS)
        if len(images) <= count:
            return None
        first = max(step - count, 0)
        return np.delete(images[first : first + count + 1], step - first, 0).T

    def __iter__(self) -> Iterator[BatchRequest]:
        epoch, done = self.position()
        steps = range(done, len(self))
        if self.sampler is None and self.dataset.picks_images:
            yield from (self.request(step, None) for step in steps)
            return
        images = self._images(epoch)
        for step in steps:
            yield replace(self.request(step, images[step].tolist()), neighbours=self._neighbours(images, step))


def _unchanged(batch: dict) -> dict:
    return batch


def training_loader(dataset: TrainingDataset, config: dict, seed: int) -> DataLoader:
    given = {key: value for key, value in config.items() if value is not None}
    refuse_unread("train_dataloader", given, _OURS + _TORCHS)
    options: dict[str, Any] = dict(pin_memory=torch.cuda.is_available(), persistent_workers=True)
    options |= {key: given[key] for key in _TORCHS if key in given}
    options["persistent_workers"] &= bool(given.get("num_workers"))
    requests = EpochRequests(dataset, given, seed)
    # Its own generator, or starting an epoch would draw from the one that dropout uses.
    return DataLoader(
        dataset,
        batch_size=None,
        sampler=requests,
        collate_fn=_unchanged,
        worker_init_fn=prepare_worker,
        generator=torch.Generator(),
        **options,
    )


def scoring_loader_config(dataset: Any, config: dict) -> dict:
    """What upstream builds a validation or test loader from."""
    defaults = dict(sampler=dict(type="DefaultSampler", shuffle=False), worker_init_fn=dict(type=prepare_worker))
    return {**defaults, **config, "dataset": dataset}
