"""Config keys that no constructor would see, and so none would refuse."""

import re

from mmuav.engine.config import dicts_in, parts_of
from mmuav.errors import UserError, refuse_unread

# What MMEngine's Runner reads, and then ours.
READ = (
    "model", "work_dir", "train_dataloader", "val_dataloader", "test_dataloader", "train_cfg", "val_cfg", "test_cfg",
    "val_evaluator", "test_evaluator", "optim_wrapper", "param_scheduler", "auto_scale_lr", "default_hooks",
    "custom_hooks", "load_from", "resume", "launcher", "env_cfg", "log_processor", "log_level", "visualizer",
    "default_scope", "randomness", "experiment_name", "model_wrapper_cfg", "sync_bn", "find_unused_parameters",
    "compile", "activation_checkpointing", "efficient_conv_bn_eval", "custom_imports", "runner_type",
    "data", "framing", "keep_classes", "pretrained",
)  # fmt: skip
_NESTED = dict(
    data=("paths", "class_map", "frame_stride", "split_seed", "where"),
    framing=("size", "max_zoom"),
    env_cfg=("cudnn_benchmark", "mp_cfg", "dist_cfg", "resource_limit"),
    auto_scale_lr=("enable", "base_batch_size"),
)
_PIPELINES = dict(train_pipeline="train", val_pipeline="val", test_pipeline="test")


def _unscoped(value: object) -> object:
    """MMEngine marks the outermost parts that come from another package's config."""
    if isinstance(value, dict):
        return {key: _unscoped(item) for key, item in value.items() if key != "_scope_"}
    return [_unscoped(item) for item in value] if isinstance(value, list | tuple) else value


def _is_used(name: str, value: object, config: dict, text: str) -> bool:
    """A variable that holds parts must have gone into a key that is read. Any other need only be referred to."""
    read = _unscoped([config.get(key) for key in READ])
    if isinstance(value, dict | list) and _unscoped(value) in parts_of(read):
        return True
    if any("type" in part for part in dicts_in(value)):
        return False
    return bool(re.search(rf"(?<![\w\"'/]){re.escape(name)}\b(?!\s*=[^=])", re.sub(r"#.*", "", text)))


def refuse_unread_keys(config: dict, source: dict, text: str) -> None:
    """`source` and `text` are the config's file, before any option changed it.

    Upstream's configs are full of leftover variables, so in those only what an option set is checked.
    """
    for name, value in config.items():
        as_in_file = name in source and value == source[name]
        if name in READ or (as_in_file and ("data" not in config or _is_used(name, value, config, text))):
            continue
        if name in _PIPELINES:
            place = f"{_PIPELINES[name]}_dataloader.dataset.pipeline"
            raise UserError(f"Nothing reads the config key {name}. Put it in {place}.")
        refuse_unread("", [name], READ)
    for name, keys in _NESTED.items():
        refuse_unread(name, config.get(name) or {}, keys)
