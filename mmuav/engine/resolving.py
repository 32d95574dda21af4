"""From a config as the user gave it to all that a runner is built from."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mmengine import dist
from mmengine.config import Config

from mmuav.checkpoints.format import find_checkpoint, latest_checkpoint, plain, read_checkpoint, spec_of
from mmuav.checkpoints.stored_configs import check_components
from mmuav.checkpoints.transfer import normalisation_in
from mmuav.data.classes import match_classes
from mmuav.data.records import Corpus
from mmuav.engine import fit
from mmuav.engine.config import carry_changes, config_errors, load_config, merge_options, with_values
from mmuav.engine.kept_classes import keep_classes
from mmuav.engine.unread_keys import READ, refuse_unread_keys
from mmuav.engine.work_dir import unused_work_dir
from mmuav.errors import UserError
from mmuav.models.building import in_scope
from mmuav.models.resolving import resolve_spec
from mmuav.structures.spec import ModelSpec

# These belong to one start of a run, and a checkpoint may not choose them.
_NOT_RECALLED = ("work_dir", "launcher", "resume", "load_from", "custom_imports", "runner_type")
TRAINING_KEYS = ("train_dataloader", "train_cfg", "optim_wrapper", "param_scheduler")


@dataclass
class Resolved:
    """`config` is fitted to the data but not yet to the machine. `source` is its file's, before any option."""

    config: Config
    source: dict
    spec: ModelSpec
    corpus: Corpus | None = None
    notes: list[str] = field(default_factory=list)


def _values(config: Config) -> dict:
    return plain({key: value for key, value in config.to_dict().items() if key in READ})


def _file_of(config: Config) -> Config:
    return load_config(config.filename) if config.filename and Path(config.filename).is_file() else config


def without_variables(given: Config, file: Config | None = None) -> Config:
    """Only the keys that are read. Any other must be a variable that the config's `file` uses."""
    refuse_unread_keys(given.to_dict(), (file or given).to_dict(), given.text or "")
    return with_values(given, _values(given))


def _checked(given: Config) -> tuple[Config, dict]:
    """`given` without its variables, and its file's values."""
    file = _file_of(given)
    if given.get("data") and "data" not in file and "train_dataloader" in file:
        raise UserError(f"{given.filename} has its own datasets. For --data, inherit mmuav::_base_/datasets/any.py")
    return without_variables(given, file), _values(file)


def _recalled(config: Config, source: dict, checkpoint: dict, options: Mapping[str, Any]) -> Config:
    """The run's own config, with whatever this start changes: its options, and edits to the file."""
    training = checkpoint["training"]
    stored = {key: value for key, value in training["config"].items() if key not in _NOT_RECALLED}
    check_components(stored, Path(config.load_from))
    before = training["source"] or source
    merged = carry_changes(before, _values(config), {**before, **stored})
    own = {key: config[key] for key in _NOT_RECALLED if key in config}
    recalled = with_values(config, {key: value for key, value in merged.items() if key not in _NOT_RECALLED} | own)
    merge_options(recalled, {key: value for key, value in options.items() if key not in _NOT_RECALLED})
    return recalled


def _find_start(config: Config) -> list[str]:
    """Settle `work_dir`, and with `resume`, `load_from`."""
    chosen = [config.get("work_dir") or str(unused_work_dir(Path(config.filename or "run").stem, config.get("resume")))]
    dist.broadcast_object_list(chosen)
    config.work_dir = chosen[0]
    if not config.get("resume"):
        return []
    # Upstream's `resume=True` takes `load_from` if there is one. With "auto", that stays the weights to start from.
    named = config.get("load_from") if config.resume != "auto" else None
    place = Path(named or config.work_dir)
    latest = latest_checkpoint(place) if place.is_dir() else find_checkpoint(place) if named else None
    config.resume = bool(latest)
    config.load_from = str(latest) if latest else None if named else config.get("load_from")
    return [] if latest else [f"There is no checkpoint in {place} to resume, so this run starts afresh."]


def resolve_for_training(given: Config, options: Mapping[str, Any]) -> Resolved:
    config, source = _checked(given)
    notes = _find_start(config)
    held_out: Any = ()
    if config.get("resume"):
        checkpoint = read_checkpoint(config.load_from)
        if "training" not in checkpoint:
            raise UserError(f"{config.load_from} holds weights only. Resume from last.pth, or pass it as --weights.")
        config = _recalled(config, source, checkpoint, options)
        held_out = spec_of(checkpoint).held_out_for(config.get("data", {}).get("split_seed"))
    if "data" not in config:
        return Resolved(config, source, _spec(config, []), notes=notes)
    corpus = fit.read_data(config, held_out)
    if config.get("load_from") and not config.get("resume"):
        _inherit_normalisation(config)
    with config_errors(config):
        notes += in_scope(config.get("default_scope"), lambda: keep_classes(config, corpus))
        notes += in_scope(config.get("default_scope"), lambda: fit.fit_for_training(config, corpus))
    spec = _spec(config, corpus.classes, split_seed=config.data.split_seed, held_out=corpus.held_out)
    return Resolved(config, source, spec, corpus, notes)


def _inherit_normalisation(config: Config) -> None:
    """Weights to fine-tune expect the inputs that they were trained on."""
    preprocessor = config.model.setdefault("data_preprocessor", dict(type="mmuav.FramePreprocessor"))
    if not preprocessor.keys() & {"mean", "std"}:
        config.model.data_preprocessor = dict(preprocessor) | normalisation_in(config.load_from)


def resolve_for_testing(given: Config, options: Mapping[str, Any]) -> Resolved:
    """The checkpoint's spec comes before the config's file, and options before both."""
    config, source = _checked(given)
    config.update(dict.fromkeys(TRAINING_KEYS), resume=False)
    _find_start(config)
    if "data" not in config:
        return Resolved(config, source, _spec(config, []))
    if not config.get("load_from"):
        raise UserError("Testing needs a checkpoint, as `load_from`")
    trained = spec_of(read_checkpoint(config.load_from))
    fitted = copy.deepcopy(config)
    with config_errors(config):
        fit.fit_to_spec(fitted, trained)
        config = with_values(config, carry_changes(source, _values(config), _values(fitted)))
        merge_options(config, options)
        fit.set_classes(config, trained.classes)
        fit.fit_preprocessor(config.model)
        fit.spread_input(config)
    config.data.frame_stride = config.data.frame_stride or 1
    corpus = fit.read_data(config, trained.held_out_for(config.data.split_seed))
    match_classes(trained.classes, corpus.classes)
    fit.raise_caps(config.model, corpus)
    return Resolved(config, source, replace(_spec(config, trained.classes), score_thr=trained.score_thr), corpus)


def _spec(config: Config, classes: list[str], **split: Any) -> ModelSpec:
    with config_errors(config):
        return in_scope(
            config.get("default_scope"), lambda: resolve_spec(config.model, classes, config.get("framing"), **split)
        )
