"""A config's size and speed."""

import itertools
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
from mmengine import dist
from mmengine.config import Config
from mmengine.dataset import pseudo_collate
from torch.utils.flop_counter import FlopCounterMode

from mmuav.apis.training import fit_to_machine
from mmuav.checkpoints.format import build_model, read_checkpoint
from mmuav.datasets.base import Ticket
from mmuav.engine import machine
from mmuav.engine.fit import fit_for_training, fit_to_checkpoint, read_data
from mmuav.engine.runner import join_processes
from mmuav.models.detector import UAVDetector, fold
from mmuav.models.upstream import Upstream
from mmuav.registry import DATASETS


def model_size(config: Config, width: int = 640, height: int = 640) -> dict[str, float]:
    """GFLOPs are twice the multiply-adds of convolutions and matrix products, with a box for every cell."""
    model = build_model(config.model, config.default_scope).eval().requires_grad_(False)
    trained = sum(weight.numel() for weight in model.parameters())
    images = torch.zeros(1, 3, height, width)
    with FlopCounterMode(display=False) as counter, torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        if isinstance(model, UAVDetector):
            fold(model).requires_grad_(False)(images)
        else:
            Upstream(model).candidates(images, 1.0)
    folded = sum(weight.numel() for weight in model.parameters())
    return dict(parameters=trained, folded_parameters=folded, gflops=counter.get_total_flops() / 1e9)


def _batches(config: Config, split: str, checkpoint: str | None, parallel: bool) -> Iterator[Any]:
    corpus = read_data(config)
    fit_for_training(config, corpus)
    if checkpoint:
        fit_to_checkpoint(config, checkpoint)
    fit_to_machine(config)
    loader = config[f"{split}_dataloader"]
    dataset, size = DATASETS.build(loader.dataset, default_args=dict(corpus=corpus)), loader.batch_size
    workers = loader.num_workers if parallel else 0
    if split == "train":
        dataset.prepare()
        tickets: Any = (Ticket(0, step, size, range(size)) for step in itertools.count())
        return iter(torch.utils.data.DataLoader(dataset, None, sampler=tickets, num_workers=workers))
    indices: Any = itertools.cycle(range(len(dataset)))
    return iter(
        torch.utils.data.DataLoader(dataset, size, sampler=indices, num_workers=workers, collate_fn=pseudo_collate)
    )


def timed_step(
    config: Config, task: str, split: str, checkpoint: str | None, folded: bool
) -> Callable[[], tuple[int, float]]:
    """A function that does one batch of `task`, and gives its images and the seconds that count."""
    machine.prepare_process()
    join_processes(config)
    batches = _batches(config, "test" if task == "inference" else split, checkpoint, task != "dataset")
    if task == "inference":
        model = build_model(config.model, config.default_scope).eval()
        if checkpoint:
            model.load_state_dict(read_checkpoint(checkpoint)["state_dict"])
        else:
            model.init_weights()  # some upstream parameters are unset until then
        model = (fold(model) if folded else model).to("cuda" if torch.cuda.is_available() else "cpu")
    dist.barrier()

    @torch.no_grad()
    def step() -> tuple[int, float]:
        began, batch = time.perf_counter(), next(batches)
        if task == "inference":
            began = time.perf_counter()
            model.test_step(batch)[-1].pred_instances.scores.cpu()  # which waits for a GPU
        return len(batch["inputs"]), time.perf_counter() - began

    return step
