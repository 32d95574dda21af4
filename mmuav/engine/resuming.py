"""A run's state in a checkpoint, and going on from it."""

import hashlib
import os
import shutil
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmengine import dist

from mmuav.checkpoints.format import BEST, plain, read_checkpoint
from mmuav.data.classes import describe_mismatch
from mmuav.data.records import Record
from mmuav.engine.train_loop import TrainLoop
from mmuav.errors import UserError
from mmuav.registry import OPTIMIZERS, class_of

_HOOK_STATE = ("best_score", "best_ckpt", "keep_ckpt_ids", "last_ckpt")  # upstream's hooks keep it in the message hub


def fingerprint(records: Sequence[Record]) -> str:
    """Changes with a split's images and labels, and not with its folder."""
    digest = hashlib.sha256()
    for record in records:
        digest.update(os.fsencode(os.path.basename(record.name)) + record.boxes.tobytes() + record.labels.tobytes())
    return digest.hexdigest()[:16]


def training_state(runner: Any, epoch: int, step: int, with_schedulers: bool) -> dict:
    loop = runner.train_loop
    return dict(
        optimizer=runner.optim_wrapper.state_dict(),
        schedulers=[scheduler.state_dict() for scheduler in runner.param_schedulers or () if with_schedulers],
        loop=loop.state_dict(epoch, step) if isinstance(loop, TrainLoop) else {},
        hooks=plain({key: x for key, x in runner.message_hub.runtime_info.items() if key.startswith(_HOOK_STATE)}),
        config=plain(runner.resolved.config.to_dict()),
        source=runner.resolved.source,
        splits=runner.fingerprints,
    )


def resume(runner: Any, filename: str) -> None:
    checkpoint = read_checkpoint(filename)
    meta, training = checkpoint["meta"], checkpoint["training"]
    if meta["spec"]["classes"] != runner.spec.classes:
        raise UserError(f"Cannot resume {filename}. {describe_mismatch(meta['spec']['classes'], runner.spec.classes)}")
    fresh_groups = [dict(group) for group in runner.optim_wrapper.param_groups]
    try:
        _check_optimiser(runner.cfg, training["config"])
        runner.call_hook("after_load_checkpoint", checkpoint=checkpoint)
        runner.plain_model.load_state_dict(checkpoint["state_dict"])
        runner.optim_wrapper.load_state_dict(training["optimizer"])
    except (RuntimeError, ValueError, KeyError) as error:
        raise UserError(f"Cannot resume {filename}: it was trained with another model or optimiser") from error
    if _rates_are_restated(runner, training):
        for group, fresh in zip(runner.optim_wrapper.param_groups, fresh_groups):
            group.clear()
            group.update(fresh)
        _replay_schedulers(runner, meta["epoch"], meta["iter"])
    else:
        for scheduler, state in zip(runner.param_schedulers or (), training["schedulers"]):
            scheduler.load_state_dict(state)
    runner.message_hub.update_info_dict(training["hooks"])
    runner.set_randomness(**{**runner._randomness_cfg, "seed": meta["seed"]})
    runner.use_score_thr(meta["spec"]["score_thr"])
    loop = runner.train_loop
    loop._epoch = meta["epoch"]
    loop._iter = meta["iter"]
    runner.logger.info(f"Resumed {filename} at step {meta['iter']}")
    if training["loop"]:
        loop.load_state_dict(training["loop"])
        _allow_for_other_data(runner, training["splits"])


def _check_optimiser(config: Mapping, stored: Mapping) -> None:
    """Another one would take the stored state without complaint, and misread it."""
    optimisers = [part["optim_wrapper"]["optimizer"] for part in (config, stored) if "optim_wrapper" in part]
    if len({class_of(OPTIMIZERS, optimiser) for optimiser in optimisers}) > 1:
        raise ValueError("another optimiser")


def _rates_are_restated(runner: Any, training: dict) -> bool:
    """Stored states hold the rates, milestones and lengths too, and would undo a change to those in the config."""

    def rates(config: Mapping) -> list:
        wrapper = config["optim_wrapper"]
        return [wrapper["optimizer"], wrapper.get("paramwise_cfg"), config.get("param_scheduler")]

    if "optim_wrapper" not in training["config"]:  # format version 1
        return False
    pairs = list(zip(runner.param_schedulers or (), training["schedulers"]))
    resized = any(new.end != old["end"] for new, old in pairs) and not any(_follows_scores(new) for new, _ in pairs)
    return resized or rates(plain(runner.resolved.config.to_dict())) != rates(training["config"])


def _follows_scores(scheduler: Any) -> bool:
    return getattr(scheduler, "need_val_args", False)


def _replay_schedulers(runner: Any, epochs: int, steps: int) -> None:
    """Step them as the run would have, in its order. Under a time budget they catch up by themselves."""
    if getattr(runner.train_loop, "budget", None):
        return
    schedulers = [scheduler for scheduler in runner.param_schedulers or () if not _follows_scores(scheduler)]
    with warnings.catch_warnings(action="ignore"):  # that the optimiser has not stepped yet
        for step in range(1, steps + 1):
            epoch_ended = step * epochs // steps > (step - 1) * epochs // steps
            for scheduler in schedulers:
                if epoch_ended or not scheduler.by_epoch:
                    scheduler.step()


def _allow_for_other_data(runner: Any, before: dict[str, str]) -> None:
    loop, state = runner.train_loop, runner.train_loop.state
    changed = [split for split, digest in before.items() if runner.fingerprints.get(split) != digest]
    if "train" in changed or loop.iter - loop.epoch_start > loop.epoch_iters:
        runner.logger.warning("The training images or their batches have changed, so this epoch starts again.")
        state.epoch_start = state.settled = loop.iter
        state.hard_negatives = []
    state.hard_negatives = [place for place in state.hard_negatives if place[0] < len(loop.dataset.records)]
    if "val" in changed:
        best, kept = Path(runner.work_dir, BEST), f"best_before_step_{loop.iter}.pth"
        if dist.is_main_process() and best.exists():
            shutil.copyfile(best, best.with_name(kept))
        runner.logger.warning(f"The validation images have changed, so scores start again. The old best is {kept}.")
        state.best_score = -1.0
        state.best_iter = loop.iter
