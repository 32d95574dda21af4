"""Starting a model from other weights, as far as they fit, with an account of what was taken."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import Tensor

from mmuav.checkpoints.format import find_checkpoint, load_tensors
from mmuav.checkpoints.ultralytics import is_ultralytics, read_ultralytics
from mmuav.data.classes import class_key
from mmuav.errors import UserError
from mmuav.models.motion_input import fit_planes, input_layer
from mmuav.models.preprocessor import NORMALISATION

_LEAST_SHARE = 0.1  # of the parameters; with fewer it would be a run from scratch that does not say so
_BRANCH = re.compile(r"(bbox_head\.(?:guide\.)?(?:box|class)_branches\.)(\d+)(\..*)")


class OfAnotherModel(UserError):
    pass


def read_weights(path: str | Path) -> tuple[dict[str, Tensor], list[str]]:
    """The weights and class names in our checkpoint, an OpenMMLab one, a bare state dict or an ultralytics file."""
    path = find_checkpoint(path)
    if is_ultralytics(path):
        imported = read_ultralytics(path)
        return imported.weights, imported.classes
    checkpoint = load_tensors(path)
    if not isinstance(checkpoint, dict):
        raise UserError(f"{path}: holds no weights")
    classes = checkpoint.get("meta", {}).get("dataset_meta", {}).get("classes", ())
    return checkpoint.get("state_dict", checkpoint), list(classes)


def meta_in(path: str | Path) -> dict[str, Any]:
    """What one of our checkpoints records about its model. Other files record nothing."""
    path = find_checkpoint(path)
    checkpoint = {} if is_ultralytics(path) else load_tensors(path)
    meta = checkpoint.get("meta", {}) if isinstance(checkpoint, dict) else {}
    return meta if "format_version" in meta else {}


def normalisation_in(path: str | Path) -> dict[str, Any]:
    stored = meta_in(path).get("model", {}).get("data_preprocessor")
    return {key: value for key, value in (stored or {}).items() if key in NORMALISATION}


def _align_levels(weights: dict[str, Tensor], own: dict[str, Tensor]) -> dict[str, Tensor]:
    """Heads with and without P2 share their coarsest levels, so count from that end."""
    counts = [len({match[2] for key in keys if (match := _BRANCH.match(key))}) for keys in (own, weights)]
    return {_BRANCH.sub(lambda m: f"{m[1]}{int(m[2]) + counts[0] - counts[1]}{m[3]}", k): v for k, v in weights.items()}


def _fit_motion_planes(weights: dict[str, Tensor], model: Any) -> None:
    """Planes that the model lacks go into the first batch norm, at the level that they have in a still."""
    first = input_layer(model)
    name = next((name for name, module in model.named_modules() if module is first), "")
    if getattr(weight := weights.get(f"{name}.weight"), "ndim", 0) != 4:
        return
    dropped = weights[f"{name}.weight"][:, first.in_channels :].sum((1, 2, 3))
    weights[f"{name}.weight"] = fit_planes(weight, first.in_channels)
    if dropped.any() and (key := name.removesuffix("conv") + "bn.running_mean") in weights:
        weights[key] = weights[key] - dropped * model.data_preprocessor.padding[-1]


def transfer(model: Any, classes: Sequence[str], path: str | Path) -> list[str]:
    """Load every layer that matches in name and shape; a class layer's rows go by class name. Gives the report."""
    own = model.state_dict()
    weights, old_classes = read_weights(path)
    weights = _align_levels(weights, own)
    _fit_motion_planes(weights, model)
    old_rows = {class_key(name): row for row, name in enumerate(old_classes)}
    shared = {row: old_rows[class_key(name)] for row, name in enumerate(classes) if class_key(name) in old_rows}
    class_layers = [
        f"{name}.class_branches.{level}.{len(branch) - 1}"
        for name, head in model.named_modules()
        for level, branch in enumerate(getattr(head, "class_branches", ()))
    ]
    for key in (f"{name}.{part}" for name in class_layers for part in ("weight", "bias")):
        old = weights.pop(key, None)
        if old is not None and shared and old.shape[1:] == own[key].shape[1:]:
            weights[key] = own[key].clone()
            weights[key][list(shared)] = old[list(shared.values())].to(own[key])

    for key in ("second_look.taught", "second_look.classify.weight"):  # it soon learns the new data's classes
        weights.pop(key, None)

    def layer(key: str) -> str:
        return re.sub(r"(\.(conv|bn))?\.\w+$", "", key)

    # A norm without the convolution that it was trained with is no start at all.
    broken = {
        layer(key)
        for key, value in own.items()
        if getattr(weights.get(key), "shape", None) != value.shape and value.ndim
    }
    taken = {key: weights[key] for key in own if key in weights and layer(key) not in broken}
    loaded, total = Counter[str](), Counter[str]()
    for key, weight in model.named_parameters():
        total[key.partition(".")[0]] += weight.numel()
        loaded[key.partition(".")[0]] += weight.numel() * (key in taken)
    if loaded.total() < _LEAST_SHARE * (total.total() - total["second_look"]):  # which has a start of its own
        raise OfAnotherModel(f"{path} is of another model: only {loaded.total():,} of {total.total():,} parameters fit")
    model.load_state_dict(taken, strict=False)
    fresh = sorted({".".join(name.split(".")[:4]) for name in broken})
    return [
        f"From {path}: "
        + ", ".join(f"{part} {loaded[part]:,} of {count:,} parameters" for part, count in total.items()),
        f"Classes carried over: {[classes[row] for row in shared]}",
        f"Wholly or partly new: {', '.join(fresh) or 'nothing'}",
    ]
