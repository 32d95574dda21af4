"""The checkpoint format: tensors and plain data only, with all that rebuilding the model needs."""

import io
import pickle
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmuav.errors import UserError
from mmuav.io.files import replacing

if TYPE_CHECKING:
    from torch import nn

FORMAT_VERSION = 1
BEST, LAST = "best.pth", "last.pth"
_SCOPES = ("mmuav", "mmdet", "mmyolo", "mmengine")


def plain(value: Any) -> Any:
    """Config containers as the built-in ones, which alone load with `weights_only`."""
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (tuple if isinstance(value, tuple) else list)(plain(item) for item in value)
    return value


def describe(config: Mapping, classes: Any) -> dict:
    """A checkpoint's `meta`. `dataset_meta` is where MMDetection's loaders look for the classes."""
    return dict(
        format_version=FORMAT_VERSION,
        dataset_meta=dict(classes=list(classes)),
        **{key: plain(config.get(key)) for key in ("model", "framing", "default_scope")},
    )


def write_checkpoint(checkpoint: dict, path: Path) -> None:
    import torch

    buffer = io.BytesIO()  # torch's own writer hides the cause of a failed write
    torch.save(checkpoint, buffer)
    with replacing(path) as stream:
        stream.write(buffer.getbuffer())


def find_checkpoint(path: str | Path) -> Path:
    """The file itself, or a work directory's best checkpoint."""
    path = Path(path)
    for candidate in (path, path / BEST, path / LAST):
        if candidate.is_file():
            return candidate
    raise UserError(f"{path}: holds neither {BEST} nor {LAST}" if path.is_dir() else f"{path}: no such file")


def load_tensors(path: Path) -> Any:
    import torch

    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        needs = re.search(r"GLOBAL (\S+)", str(error))
        if not needs:
            raise UserError(f"{path}: not a checkpoint, or damaged") from error
        advice = " Bring it in with `mmuav convert`, or --weights." if "ultralytics" in needs[1] else ""
        raise UserError(f"{path}: refused, because loading it would run pickled code ({needs[1]}).{advice}") from error
    except (RuntimeError, EOFError, OSError, KeyError, IndexError, ValueError) as error:
        raise UserError(f"{path}: not a checkpoint, or damaged") from error


def read_checkpoint(path: str | Path) -> dict:
    path = find_checkpoint(path)
    checkpoint = load_tensors(path)
    meta = checkpoint.get("meta") if isinstance(checkpoint, dict) else None
    if not (isinstance(meta, dict) and isinstance(meta.get("format_version"), int)):
        raise UserError(f"{path}: not an mmuav checkpoint, as it has no format version")
    if meta["format_version"] > FORMAT_VERSION:
        raise UserError(f"{path}: format version {meta['format_version']} needs a newer mmuav")
    _check_components(meta, path)
    return checkpoint


def _entries(config: Any) -> Iterator[tuple[Any, Any]]:
    for key, value in config.items() if isinstance(config, dict) else enumerate(config):
        yield key, value
        if isinstance(value, dict | list | tuple):
            yield from _entries(value)


def _check_components(meta: dict, path: Path) -> None:
    """MMEngine imports any dotted `type` that it does not know, and calls it. A stored config may not do that."""
    from mmengine.registry import MODELS

    scopes = (*_SCOPES, *MODELS.children)  # a project's own scope counts once the user has imported it
    for key, value in [("_scope_", meta.get("default_scope") or "mmuav"), *_entries([meta.get("model")])]:
        scope, _, name = str(value).rpartition(".")
        named = isinstance(value, str) and scope in ("", *scopes) and name[:1].isupper()
        if key == "type" and not (named or value in ("nms", "soft_nms")):
            raise UserError(f"{path}: refused, because its config names {value!r}, which is no registry component")
        if key in ("_scope_", "scope") and value not in scopes:
            raise UserError(f"{path}: refused, because its config names the scope {value!r}")


def build_model(config: dict, scope: str | None) -> nn.Module:
    import torch
    from mmengine.model import revert_sync_batchnorm
    from mmengine.registry import DefaultScope

    from mmuav.registry import MODELS

    if DefaultScope.get_current_instance() is None:
        DefaultScope.get_instance("mmuav", scope_name="mmuav")
    with DefaultScope.overwrite_default_scope(scope):
        if not config["type"].startswith("mmuav."):
            from mmengine.config import ConfigDict

            config = ConfigDict(config)  # upstream reads options as attributes
        return revert_sync_batchnorm(MODELS.build(config)).to(memory_format=torch.channels_last)


def restore_model(path: str | Path) -> tuple[Any, dict]:
    """The model with its averaged weights, ready to predict, and the checkpoint's `meta`."""
    checkpoint = read_checkpoint(path)
    try:
        model = build_model(checkpoint["meta"]["model"], checkpoint["meta"]["default_scope"])
        model.load_state_dict(checkpoint["state_dict"])
    except (KeyError, RuntimeError, TypeError) as error:
        raise UserError(f"{path}: its model cannot be rebuilt: {str(error)[:400]}") from error
    return model.eval(), checkpoint["meta"]
