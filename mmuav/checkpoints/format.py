"""The checkpoint format: tensors and plain data only, with all that rebuilding the model needs."""

import io
import os
import pickle
import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from mmuav.checkpoints.migrations import migrate
from mmuav.checkpoints.stored_configs import check_components, import_user_modules
from mmuav.errors import UserError
from mmuav.io.files import replacing
from mmuav.models.building import build_model
from mmuav.structures.spec import FORMAT_VERSION, ModelSpec
from mmuav.zoo import bundled

BEST, LAST = "best.pth", "last.pth"


def plain(value: Any) -> Any:
    """Config containers and paths as the built-in types, which alone load with `weights_only`."""
    match value:
        case Mapping():
            return {key: plain(item) for key, item in value.items()}
        case list() | tuple():
            return (tuple if isinstance(value, tuple) else list)(plain(item) for item in value)
        case os.PathLike():
            return os.fspath(value)
        case range():
            return list(value)
        case bool() | str() | None:
            return value
        case int() | float():
            return (int if isinstance(value, int) else float)(value)
    raise UserError(f"The config holds {value!r}, which a checkpoint cannot store. Register it, and give its name.")


def describe(config: Mapping, spec: ModelSpec) -> dict:
    """A checkpoint's `meta`. `dataset_meta` is where MMDetection's loaders look for the classes."""
    return dict(
        format_version=FORMAT_VERSION,
        spec=plain(asdict(spec)),
        dataset_meta=dict(classes=list(spec.classes)),
        **{key: plain(config.get(key)) for key in ("model", "default_scope", "custom_imports")},
    )


def write_checkpoint(checkpoint: dict, path: Path) -> None:
    buffer = io.BytesIO()  # torch's own writer hides the cause of a failed write
    torch.save(checkpoint, buffer)
    with replacing(path) as stream:
        stream.write(buffer.getbuffer())


def latest_checkpoint(work_dir: Path) -> Path | None:
    """Ours, or the one that MMEngine's own hook points to, whichever is newer."""
    pointer = work_dir / "last_checkpoint"
    paths = [work_dir / LAST, *([Path(pointer.read_text().strip())] if pointer.is_file() else [])]
    return max(filter(Path.is_file, paths), key=os.path.getmtime, default=None)


def find_checkpoint(path: str | Path) -> Path:
    """The file itself, a work directory's best checkpoint, or the bundled weights of that name."""
    path = bundled(Path(path), ".pth")
    if path.is_file():
        return path
    if not path.is_dir():
        raise UserError(f"{path}: no such file")
    found = path / BEST if (path / BEST).is_file() else latest_checkpoint(path)
    if found is None:
        raise UserError(f"{path}: holds neither {BEST} nor {LAST}")
    return found


def load_tensors(path: Path) -> Any:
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
    """In today's format, whichever it was written in."""
    path = find_checkpoint(path)
    checkpoint = load_tensors(path)
    meta = checkpoint.get("meta") if isinstance(checkpoint, dict) else None
    if not (isinstance(meta, dict) and isinstance(meta.get("format_version"), int)):
        raise UserError(f"{path}: not an mmuav checkpoint, as it has no format version")
    if meta["format_version"] > FORMAT_VERSION:
        raise UserError(f"{path}: format version {meta['format_version']} needs a newer mmuav")
    import_user_modules(meta)
    check_components(dict(model=meta.get("model"), default_scope=meta.get("default_scope")), path)
    try:
        return migrate(checkpoint)
    except (KeyError, TypeError) as error:
        raise UserError(f"{path}: its model cannot be rebuilt: {error}") from error


def spec_of(checkpoint: dict) -> ModelSpec:
    return ModelSpec(**checkpoint["meta"]["spec"])


def restore_model(path: str | Path) -> tuple[Any, ModelSpec]:
    """The model with its averaged weights, ready to predict."""
    checkpoint = read_checkpoint(path)
    meta = checkpoint["meta"]
    try:
        with torch.random.fork_rng(devices=[]):  # building draws weights from the caller's generator
            model = build_model(meta["model"], meta["default_scope"])
        model.load_state_dict(checkpoint["state_dict"])
        return model.eval(), spec_of(checkpoint)
    except (KeyError, RuntimeError, TypeError) as error:
        modules = " ".join((meta.get("custom_imports") or {}).get("imports", ()))
        advice = f" Its config imported {modules}: pass --custom-imports." if isinstance(error, KeyError) else ""
        raise UserError(f"{path}: its model cannot be rebuilt: {str(error)[:400]}{advice}") from error
