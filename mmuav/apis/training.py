"""`mmuav.train`, which `mmuav train` and `tools/train.py` call."""

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmuav.apis.arguments import ClassMap, Data, as_options
from mmuav.engine.memory import ask_for_huge_pages

if TYPE_CHECKING:
    from mmengine.config import Config

    from mmuav.engine.runner import Runner


@dataclass(frozen=True)
class Trained:
    """`metrics` are the `checkpoint`'s on validation, and empty if the data allowed none."""

    metrics: dict[str, float]
    checkpoint: Path | None
    work_dir: Path
    runner: Runner = field(repr=False)


def _from_scratch(config: Config) -> None:
    from mmuav.engine.config import dicts_in
    from mmuav.models.normalisation import is_pretrained

    config.update(load_from=None, pretrained=None)
    for part in dicts_in(config.model):
        if is_pretrained(part):
            part["init_cfg"] = None
        if part.get("pretrained"):
            part["pretrained"] = False


def _use_mixed_precision(wrapper: Any) -> None:
    import torch

    from mmuav.engine.fit import is_mixed

    if is_mixed(wrapper):
        wrapper.precision = "auto"
    elif torch.cuda.is_available():
        wrapper.update(type="AmpOptimWrapper", loss_scale="dynamic")


def _result(runner: Runner) -> Trained:
    from mmuav.checkpoints.format import BEST, latest_checkpoint

    work_dir = Path(runner.work_dir)
    scalars = runner.message_hub.log_scalars
    metrics = {name.rpartition("/")[2]: float(x.current()) for name, x in scalars.items() if name.startswith("val/")}
    metrics = {name: value for name, value in metrics.items() if not name.endswith("time")}
    if not (work_dir / BEST).exists():
        return Trained(metrics, latest_checkpoint(work_dir), work_dir, runner)
    return Trained(runner.train_loop.state.best_metrics, work_dir / BEST, work_dir, runner)


def train(
    config: str | Path,
    data: Data | None = None,
    *,
    work_dir: str | Path | None = None,
    epochs: int | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    weights: str | Path | None = None,
    resume: bool | str | Path = False,
    class_map: ClassMap = None,
    frame_stride: int | None = None,
    split_seed: int | None = None,
    launcher: str | None = None,
    amp: bool = False,
    auto_scale_lr: bool = False,
    options: Mapping[str, Any] | None = None,
) -> Trained:
    """Train a config, by its path or zoo name. Keywords are the command's flags, and `options` dotted config keys."""
    started = time.time()  # a time budget includes the imports
    ask_for_huge_pages()
    from mmuav.engine.config import load_config
    from mmuav.engine.processes import process_group
    from mmuav.engine.runner import Runner

    flags = as_options(data, class_map, frame_stride, split_seed, work_dir, epochs, steps, minutes, seed, launcher)
    options = {**(options or {}), **flags}
    if auto_scale_lr:
        options["auto_scale_lr.enable"] = True
    loaded = load_config(config, options)
    if weights == "none":
        _from_scratch(loaded)
    elif weights:
        loaded.load_from = os.fspath(weights)
    if resume in (True, "auto"):
        loaded.resume = "auto"
    elif resume:
        loaded.update(resume=True, load_from=os.fspath(resume))  # type: ignore[arg-type]
    if amp:
        _use_mixed_precision(loaded.optim_wrapper)
    with process_group(loaded):
        runner = Runner.from_cfg(loaded, options)
        runner.started = started
        runner.train()
    return _result(runner)
