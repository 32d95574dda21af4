"""A training run from a config, as `mmuav train` and `tools/train.py` start it."""

import contextlib
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from mmengine import dist
from mmengine.config import Config

from mmuav.checkpoints import format as checkpoints
from mmuav.engine import machine
from mmuav.engine.config import config_errors, load_config
from mmuav.engine.fit import fit_for_training, read_data
from mmuav.engine.runner import Runner, join_processes
from mmuav.engine.work_dir import claim, unused_work_dir
from mmuav.errors import UserError

_LENGTHS = ("max_epochs", "max_iters", "minutes")


def fit_to_machine(config: Config) -> None:
    for stage in ("train", "val", "test"):
        if loader := config.get(f"{stage}_dataloader"):
            if loader.get("num_workers") is None:
                loader.num_workers = machine.loader_workers()
            if loader.dataset.get("type") == "mmuav.MosaicDataset":
                loader.dataset.setdefault("cache_gb", machine.mosaic_cache_gb())
            if loader.get("batch_size") is None:
                loader.batch_size = 8 if torch.cuda.is_available() else 1  # one frame stays in a CPU's cache


def _apply_flags(config: Config, amp: bool, scale_rate: bool) -> None:
    """MMDetection's `--amp` and `--auto-scale-lr`."""
    wrapper = config.optim_wrapper
    if amp and wrapper.get("type") == "mmuav.MixedOptimWrapper":
        wrapper.precision = "auto"
    elif amp and torch.cuda.is_available():
        wrapper.update(type="AmpOptimWrapper", loss_scale="dynamic")
    if wrapper.get("precision") == "auto" and not (torch.cuda.is_available() or config.model.type.startswith("mmuav.")):
        wrapper.precision = "fp32"  # upstream's losses and operators are not written for bf16 on a CPU
    if scale_rate:
        if "base_batch_size" not in config.get("auto_scale_lr", {}):
            raise UserError(
                f"{config.filename} sets no auto_scale_lr.base_batch_size. The zoo's configs need none: their batch "
                "is global, so more processes do not change it."
            )
        config.auto_scale_lr.enable = True


def _latest(work_dir: Path) -> Path | None:
    """Ours, or the one that MMEngine's own CheckpointHook points to."""
    pointer = work_dir / "last_checkpoint"
    path = Path(pointer.read_text().strip()) if pointer.is_file() else work_dir / checkpoints.LAST
    return path if path.is_file() else None


def _recall(config: Config, options: Mapping[str, Any], path: Path) -> None:
    """A resumed run keeps its data and its length, unless the command names them again."""
    training = checkpoints.read_checkpoint(path).get("training") or {}
    if training.get("data") and "data.paths" not in options:
        config.data = training["data"]
    if training.get("loop") and not any(f"train_cfg.{key}" in options for key in _LENGTHS):
        config.train_cfg.update({key: training["train_cfg"].get(key) for key in _LENGTHS})


def train(
    config_name: str | Path,
    options: Mapping[str, Any] | None = None,
    resume: bool | str = False,
    started: float | None = None,
    amp: bool = False,
    scale_rate: bool = False,
) -> Runner:
    """Train, and give the runner. `resume` is a checkpoint, or True for the work directory's latest.

    `options` are dotted config keys. A time budget counts from `started`.
    """
    started, options = started or time.time(), options or {}
    config = load_config(config_name, options)
    join_processes(config)
    resume = resume or (config.get("resume") and (config.get("load_from") or True))
    chosen = [config.get("work_dir") or unused_work_dir(Path(config.filename).stem, bool(resume))]
    dist.broadcast_object_list(chosen)
    work_dir = Path(chosen[0])
    latest = _latest(work_dir) if resume is True else Path(resume) if resume else None
    config.work_dir, config.resume = str(work_dir), bool(latest)
    if latest:
        config.load_from = str(latest)
        _recall(config, options, latest)
    corpus, notes = None, []
    if "data" in config:
        corpus = read_data(config)
        notes = fit_for_training(config, corpus)
    elif "data.paths" in options:
        raise UserError(f"{config.filename} has its own datasets. For --data, inherit mmuav::_base_/datasets/any.py")
    fit_to_machine(config)
    _apply_flags(config, amp, scale_rate)
    # Only a run's own checkpoint entitles it to a directory that holds checkpoints.
    own = latest is not None and latest.resolve().parent == work_dir.resolve()
    with _claimed(work_dir, own):
        with config_errors(config):
            runner = Runner.from_cfg(config)
            runner.corpus, runner.started = corpus, started
            for note in [*notes, f"Writing to {work_dir}"]:
                runner.logger.info(note)
            runner.optim_wrapper = runner.build_optim_wrapper(runner.optim_wrapper)
            runner.logger.info(f"{len(runner.train_dataloader):,} steps an epoch, on {runner.world_size} process(es)")
        runner.train()
    return runner


@contextlib.contextmanager
def _claimed(work_dir: Path, resume: bool) -> Iterator[None]:
    """The first rank holds the directory. If it cannot, every rank stops, not only that one."""
    with contextlib.ExitStack() as stack:
        refusal = [""]
        try:
            if dist.is_main_process():
                stack.callback(claim(work_dir, resume).release)
        except UserError as error:
            refusal = [str(error)]
        dist.broadcast_object_list(refusal)
        if refusal[0]:
            raise UserError(refusal[0])
        yield
