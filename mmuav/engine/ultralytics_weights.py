"""Reading an ultralytics YOLO11 checkpoint's tensors, under our names, without running its code."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from mmuav.checkpoints import load_tensors
from mmuav.errors import UserError

_BACKBONE = [
    "stem",
    *(f"stages.{i}.{part}" for i in range(4) for part in ("down", "block")),
    "stages.3.sppf",
    "stages.3.psa",
]
_NECK = {13: "top_down.0", 16: "top_down.1", 17: "down.1", 19: "bottom_up.1", 20: "down.0", 22: "bottom_up.0"}
_HEAD = 23
_LAYERS = {
    **{index: f"backbone.{name}" for index, name in enumerate(_BACKBONE)},
    **{index: f"neck.{name}" for index, name in _NECK.items()},
    _HEAD: "bbox_head",
}
_WORDS = {"m": "units", "attn": "attention", "ffn": "mlp", "pe": "position", "proj": "project"}
_BRANCHES = {"cv2": "box_branches", "cv3": "class_branches"}
_SCALE_BY_STEM = {16: "n", 32: "s", 64: "m", 96: "x"}


class _Inert:
    """Stands in for every class and function that the file names, and only holds attributes."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        self.__dict__.update(state if isinstance(state, dict) else {})


def _foreign_names(path: Path) -> list[str]:
    try:
        return torch.serialization.get_unsafe_globals_in_checkpoint(path) if zipfile.is_zipfile(path) else []
    except Exception as error:  # it has no exception of its own for a damaged file
        raise UserError(f"{path}: not a checkpoint, or damaged") from error


def is_ultralytics(path: Path) -> bool:
    return any(name.startswith("ultralytics.") for name in _foreign_names(path))


def _tensors(module: Any, prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    for name, tensor in {**module._parameters, **module._buffers}.items():
        if tensor is not None:
            yield prefix + name, tensor.detach().float() if tensor.is_floating_point() else tensor
    for name, child in module._modules.items():
        if child is not None:
            yield from _tensors(child, f"{prefix}{name}.")


def rename(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """A YOLO11 detector's state dict under our names, less the frozen distance bins."""
    renamed = {}
    for key, tensor in weights.items():
        _, layer, *words = key.split(".")
        if int(layer) == _HEAD:
            words[0] = _BRANCHES.get(words[0], words[0])
        if words[0] != "dfl":
            renamed[".".join([_LAYERS[int(layer)], *(_WORDS.get(word, word) for word in words)])] = tensor
    return renamed


def read_ultralytics(path: Path) -> tuple[dict[str, Tensor], list[str], str]:
    """Its weights (the averaged ones, if it has both), its classes and its scale."""
    stand_ins = [(type(re.sub(r"\W", "_", name), (_Inert,), {}), name) for name in _foreign_names(path)]
    with torch.serialization.safe_globals(stand_ins):  # type: ignore[arg-type]
        checkpoint = load_tensors(path)
    try:
        model = checkpoint.get("ema") or checkpoint["model"]
        weights = rename(dict(_tensors(model)))
        scale = _SCALE_BY_STEM[len(weights["backbone.stem.bn.weight"])]
        classes = len(weights["bbox_head.class_branches.0.2.bias"])
        names = [str(model.names[label]) for label in range(classes)]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path}: not an unfused ultralytics YOLO11 detection checkpoint") from error
    deep = "backbone.stages.0.block.units.1.cv1.conv.weight" in weights
    return weights, names, "l" if scale == "m" and deep else scale
