"""A config's size and speed."""

import itertools
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
from mmengine import dist
from mmengine.config import Config
from mmengine.dataset import pseudo_collate
from torch.utils.data import DataLoader
from torch.utils.flop_counter import FlopCounterMode

from mmuav.checkpoints.format import read_checkpoint, spec_of
from mmuav.data.records import Corpus
from mmuav.datasets.base import BatchRequest
from mmuav.engine import fit, machine
from mmuav.engine.processes import join_processes
from mmuav.models.building import build_model
from mmuav.models.detector import UAVDetector, fold
from mmuav.models.resolving import resolve_spec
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
            Upstream(model, resolve_spec(config.model, [], None)).candidates([images], 1.0)
    folded = sum(weight.numel() for weight in model.parameters())
    return dict(parameters=trained, folded_parameters=folded, gflops=counter.get_total_flops() / 1e9)


def _batches(loader: Any, corpus: Corpus, training: bool, parallel: bool) -> Iterator[Any]:
    dataset = DATASETS.build(loader.dataset, default_args=dict(corpus=corpus))
    size = loader.batch_size
    workers = loader.num_workers if parallel else 0
    if training:
        dataset.prepare()
        requests: Any = (BatchRequest(0, step, size, range(size)) for step in itertools.count())
        return iter(DataLoader(dataset, None, sampler=requests, num_workers=workers))
    indices: Any = itertools.cycle(range(len(dataset)))
    return iter(DataLoader(dataset, size, sampler=indices, num_workers=workers, collate_fn=pseudo_collate))


def _model(config: Config, checkpoint: dict | None, folded: bool) -> Any:
    model = build_model(config.model, config.default_scope).eval()
    if checkpoint:
        model.load_state_dict(checkpoint["state_dict"])
    else:
        model.init_weights()  # some upstream parameters are unset until then
    return (fold(model) if folded else model).to("cuda" if torch.cuda.is_available() else "cpu")


def timed_step(
    config: Config, task: str, split: str, weights: str | None, folded: bool
) -> Callable[[], tuple[int, float]]:
    """A function that does one batch of `task`, and gives its images and the seconds that count."""
    machine.prepare_process()
    join_processes(config)
    corpus = fit.read_data(config)
    fit.fit_for_training(config, corpus)
    checkpoint = read_checkpoint(weights) if weights else None
    if checkpoint:
        fit.fit_to_spec(config, spec_of(checkpoint))
    fit.fit_to_machine(config)
    split = "test" if task == "inference" else split
    batches = _batches(config[f"{split}_dataloader"], corpus, split == "train", task != "dataset")
    model = _model(config, checkpoint, folded) if task == "inference" else None
    dist.barrier()

    @torch.no_grad()
    def step() -> tuple[int, float]:
        began = time.perf_counter()
        batch = next(batches)
        if model:
            began = time.perf_counter()
            model.test_step(batch)[-1].pred_instances.scores.cpu()  # which waits for a GPU
        return len(batch["inputs"]), time.perf_counter() - began

    return step
