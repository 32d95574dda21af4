"""Fitting a config to its data: classes, sizes and caps are written wherever they are needed."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from mmengine.config import Config

from mmuav.checkpoints.format import read_checkpoint
from mmuav.data.classes import parse_class_map
from mmuav.data.crop_plan import plan_crops
from mmuav.data.reading import locate_data, read_corpus, records_of, summarise_problems
from mmuav.data.records import Corpus
from mmuav.engine.config import dicts_in
from mmuav.errors import UserError
from mmuav.evaluation.scoring import room_for
from mmuav.models.samples import final_test_cfg
from mmuav.structures.detections import iou_thr_for_views

_LOADERS = ("train_dataloader", "val_dataloader", "test_dataloader")
_CANDIDATES_PER_OBJECT = 10


def read_data(config: Config) -> Corpus:
    """The corpus that `config.data` names. Its paths are made absolute."""
    data = config.data
    paths = [data.paths] if isinstance(data.paths, str) else data.paths
    if not paths:
        raise UserError(f"{config.filename} names no dataset. Pass --data.")
    try:
        data.paths = [str(locate_data(path)) for path in paths]
    except UserError as error:
        advice = f" {data.where} Or name your own dataset with --data." if data.get("where") else ""
        raise UserError(f"{error}.{advice}") from None
    return read_corpus(data.paths, parse_class_map(data.class_map), data.frame_stride, data.split_seed)


def set_classes(config: Config, classes: Sequence[str]) -> None:
    for part in dicts_in(config.model):
        if "num_classes" in part:
            part["num_classes"] = len(classes)
    for loader in filter(None, map(config.get, _LOADERS)):
        loader.dataset.metainfo = dict(classes=list(classes))


def spread_framing(config: Config) -> None:
    for part in dicts_in([config.get(key) for key in ("test_pipeline", *_LOADERS)]):
        if part.get("type") == "mmuav.Letterbox":
            part.update(config.framing)
        if "framing" in part:
            part["framing"] = dict(config.framing)


def fit_to_checkpoint(config: Config, path: str) -> list[str]:
    """Take the classes, and the sizes that were fitted in training, from the checkpoint. Gives the classes."""
    meta = read_checkpoint(path)["meta"]
    set_classes(config, meta["dataset_meta"]["classes"])
    if meta["framing"]:
        config.framing = meta["framing"]
        spread_framing(config)
    if meta["model"]["type"] == config.model.type == "mmuav.UAVDetector":
        config.model.test_cfg = meta["model"].get("test_cfg")
    return meta["dataset_meta"]["classes"]


def raise_caps(model: Any, corpus: Corpus) -> None:
    test_cfg = final_test_cfg(model.get("test_cfg") or {})
    if "max_per_img" not in test_cfg:
        return
    crowd = room_for(record for records in corpus.splits.values() for record in records)
    test_cfg["max_per_img"] = max(test_cfg["max_per_img"], min(crowd, model.get("num_queries", crowd)))
    if "nms_pre" in test_cfg:
        test_cfg["nms_pre"] = max(test_cfg["nms_pre"], _CANDIDATES_PER_OBJECT * crowd)


def fit_for_training(config: Config, corpus: Corpus) -> list[str]:
    """Change `config` in place, and give what the user should be told."""
    train = records_of(corpus, "train")
    if not any((~record.crowd).any() for record in train):
        raise UserError(f"{', '.join(config.data.paths)}: the training split has no boxes")
    sizes = ", ".join(f"{len(records):,} {split}" for split, records in corpus.splits.items())
    notes = [f"Data: {corpus.format}, classes {corpus.classes}, images: {sizes}", *summarise_problems(corpus.problems)]
    if "val" not in corpus.splits:
        config.val_dataloader = config.val_cfg = config.val_evaluator = None
    set_classes(config, corpus.classes)
    test_cfg, dataset = config.model.get("test_cfg"), config.train_dataloader.dataset
    raise_caps(config.model, corpus)
    if dataset.type == "mmuav.CropDataset":
        plan = plan_crops(train, crop=dataset.get("crop"), scale=dataset.get("scale"), **config.framing)
        config.framing = {key: asdict(plan.framing)[key] for key in ("size", "max_zoom")}
        dataset.update(crop=plan.crop, scale=plan.scale)
        if config.model.type == "mmuav.UAVDetector":
            test_cfg.update(zooms=test_cfg.get("zooms") or plan.zooms, largest=plan.largest)
            if len(test_cfg.zooms) > 1 and "nms" in test_cfg:
                test_cfg.nms.iou_threshold = iou_thr_for_views(test_cfg.nms.iou_threshold)
        notes.append(f"Recipe: {plan}")
    spread_framing(config)
    return notes
