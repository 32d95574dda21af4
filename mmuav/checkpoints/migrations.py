"""Checkpoints of earlier format versions, as today's."""

from dataclasses import asdict

from mmuav.models.building import in_scope
from mmuav.models.resolving import is_upstream, resolve_spec
from mmuav.models.test_settings import KEYS


def _without_ignored_keys(model: dict) -> dict:
    """Version 1 passed over these keys, so the weights were made without them. Today they act, or are refused."""
    test_cfg = {key: value for key, value in (model.get("test_cfg") or {}).items() if key in KEYS}
    if "nms" in test_cfg:
        test_cfg["nms"] = {key: value for key, value in test_cfg["nms"].items() if key == "iou_threshold"}
    preprocessor = {"type": "mmuav.FramePreprocessor", **(model.get("data_preprocessor") or {})}
    preprocessor.setdefault("mean", (0, 0, 0))  # not a pretrained backbone's own
    return {**model, "train_cfg": None, "test_cfg": test_cfg, "data_preprocessor": preprocessor}


def _from_version_1(checkpoint: dict) -> None:
    """It had no spec, kept the raw weights under `training`, and remembered only a part of the run's config."""
    meta, training = checkpoint["meta"], checkpoint.get("training")
    if not is_upstream(meta["model"]):
        meta["model"] = _without_ignored_keys(meta["model"])
    framing = meta.pop("framing")
    seed = ((training or {}).get("data") or {}).get("split_seed", 0)
    meta["spec"] = asdict(resolve_spec(meta["model"], meta["dataset_meta"]["classes"], framing, split_seed=seed))
    if not training:
        return
    remembered = dict(model=meta["model"], framing=framing, data=training.pop("data"))
    remembered["train_cfg"] = training.pop("train_cfg")
    training.update(config={key: value for key, value in remembered.items() if value}, source=None, splits={}, hooks={})
    if weights := training.pop("weights"):
        updates = training["optimizer"].get("counts", [meta["iter"]])[-1]
        steps = next(iter(weights.values())).new_tensor(updates).long()
        checkpoint["ema_state_dict"] = dict(steps=steps) | {f"module.{key}": value for key, value in weights.items()}
    if loop := training["loop"]:
        del loop["iter"]
        loop.update(hard_negatives=loop.pop("hard_spots"), epoch_start=None)


_STEPS = {1: _from_version_1}


def migrate(checkpoint: dict) -> dict:
    meta = checkpoint["meta"]
    while step := _STEPS.get(meta["format_version"]):
        in_scope(meta.get("default_scope"), lambda: step(checkpoint))
        meta["format_version"] += 1
    return checkpoint
