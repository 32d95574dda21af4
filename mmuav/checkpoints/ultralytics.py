"""Reading an ultralytics YOLOv10, YOLO11 or YOLO12 checkpoint's tensors, under our names, without running its code."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from mmuav.checkpoints.format import load_tensors
from mmuav.errors import UserError

_STAGES = ["stem", *(f"stages.{i}.{part}" for i in range(4) for part in ("down", "block"))]
_NECK = {2: "top_down.0", 5: "top_down.1", 6: "down.1", 8: "bottom_up.1", 9: "down.0", 11: "bottom_up.0"}
_WORDS = {"m": "units", "attn": "attention", "ffn": "mlp", "pe": "position", "proj": "project"}
_BRANCHES = {r"(bbox_head\.(?:guide\.)?)cv2": r"\1box_branches", r"(bbox_head\.(?:guide\.)?)cv3": r"\1class_branches"}
_YOLOV10 = {
    r"bbox_head\.cv": "bbox_head.guide.cv",
    r"one2one_": "",
    r"psa\.(attention|mlp)": r"psa.units.0.\1",
    r"cv1\.2\.conv\.": "cv1.2.large.",
    r"cv1\.2\.conv1\.": "cv1.2.small.",
    r"cv1\.(\d)": r"layers.\1",
}
_SCALE_BY_STEM = {16: "n", 32: "s", 64: "m", 96: "x"}


@dataclass(frozen=True)
class Imported:
    """`config` is the zoo's config of the same family, and `scale` the size within it."""

    weights: dict[str, Tensor]
    classes: list[str]
    config: str
    scale: str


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


def _family(weights: dict[str, Tensor]) -> str:
    if "model.21.cv3.0.2.bias" in weights:
        return "yolov12n"
    return "yolov10n" if "model.10.attn.qkv.conv.weight" in weights else "yolov11"


def _rename(weights: dict[str, Tensor], family: str) -> dict[str, Tensor]:
    """A detector's state dict under our names, less the frozen distance bins."""
    backbone = _STAGES if family == "yolov12n" else [*_STAGES, "stages.3.sppf", "stages.3.psa"]
    layers = {index: f"backbone.{name}" for index, name in enumerate(backbone)}
    layers |= {len(backbone) + index: f"neck.{name}" for index, name in _NECK.items()}
    layers[max(layers) + 1] = "bbox_head"
    renamed = {}
    for key, tensor in weights.items():
        _, layer, *words = key.split(".")
        name = ".".join([layers[int(layer)], *(_WORDS.get(word, word) for word in words)])
        for pattern, replacement in {**(_YOLOV10 if family == "yolov10n" else {}), **_BRANCHES}.items():
            name = re.sub(pattern, replacement, name)
        if words[0] != "dfl":
            renamed[name] = tensor
    # Some YOLO12 files have a bias before a norm, which is the same as a lower running mean.
    for name in [name for name in renamed if name.endswith(".conv.bias")]:
        mean = name.removesuffix("conv.bias") + "bn.running_mean"
        renamed[mean] = renamed[mean] - renamed.pop(name)
    return renamed


def read_ultralytics(path: Path) -> Imported:
    """Takes the averaged weights, if it has both."""
    stand_ins = [(type(re.sub(r"\W", "_", name), (_Inert,), {}), name) for name in _foreign_names(path)]
    with torch.serialization.safe_globals(stand_ins):  # type: ignore[arg-type]
        checkpoint = load_tensors(path)
    try:
        model = checkpoint.get("ema") or checkpoint["model"]
        weights = dict(_tensors(model))
        family = _family(weights)
        weights = _rename(weights, family)
        scale = _SCALE_BY_STEM[len(weights["backbone.stem.bn.weight"])]
        classes = len(weights["bbox_head.class_branches.0.2.bias"])
        names = [str(model.names[label]) for label in range(classes)]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path}: not an unfused ultralytics YOLOv10, YOLO11 or YOLO12 detection checkpoint") from error
    deep = "backbone.stages.0.block.units.1.cv1.conv.weight" in weights
    return Imported(weights, names, family, "l" if scale == "m" and deep else scale)
