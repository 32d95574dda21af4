"""Fitting a config to its data, to a model's spec and to the machine. Each function changes the config in place."""

from collections.abc import Collection, Sequence
from typing import Any

import torch
from mmengine.config import Config
from mmengine.model import ImgDataPreprocessor

from mmuav.data.classes import parse_class_map
from mmuav.data.crop_plan import plan_crops
from mmuav.data.reading import locate_data, read_corpus, records_of, summarise_problems
from mmuav.data.records import Corpus
from mmuav.datasets.base import TrainingDataset
from mmuav.datasets.crops import CropDataset
from mmuav.datasets.mosaics import MosaicDataset
from mmuav.datasets.transforms.testing import Letterbox, LoadImageFromFile
from mmuav.engine import machine
from mmuav.engine.config import dicts_in
from mmuav.engine.optim.wrapper import MixedOptimWrapper
from mmuav.errors import UserError, refuse_unread
from mmuav.evaluation.metric import DetectionMetric
from mmuav.evaluation.scoring import room_for
from mmuav.models.detector import complete_preprocessor
from mmuav.models.preprocessor import NORMALISATION, FramePreprocessor
from mmuav.models.resolving import is_upstream
from mmuav.models.test_settings import final_test_cfg
from mmuav.models.upstream_preprocessor import UpstreamPreprocessor
from mmuav.registry import DATASETS, METRICS, MODELS, OPTIM_WRAPPERS, TRANSFORMS, class_of
from mmuav.structures.motion import checked_gaps
from mmuav.structures.spec import ModelSpec

_LOADERS = ("train_dataloader", "val_dataloader", "test_dataloader")
_CANDIDATES_PER_OBJECT = 10


def read_data(config: Config, held_out: Collection[str] = ()) -> Corpus:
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
    return read_corpus(data.paths, parse_class_map(data.class_map), data.frame_stride, data.split_seed, held_out)


def _datasets(config: Config) -> list[Any]:
    return [loader.dataset for loader in map(config.get, _LOADERS) if loader]


def set_classes(config: Config, classes: Sequence[str]) -> None:
    for part in dicts_in(config.model):
        if "num_classes" in part:
            part["num_classes"] = len(classes)
    for dataset in _datasets(config):
        dataset.metainfo = dict(classes=list(classes))


def steps_of(config: Config, kind: type) -> list[dict]:
    """Those of a `kind` in the validation and test pipelines."""
    loaders = filter(None, map(config.get, _LOADERS[1:]))
    steps = [step for loader in loaders for step in loader.dataset.get("pipeline", ())]
    return [step for step in steps if issubclass(class_of(TRANSFORMS, step), kind)]


def spread_input(config: Config) -> None:
    """Tell each dataset how the model takes a frame: its framing, and its motion gaps."""
    gaps = checked_gaps(config.model.get("motion_gaps"))
    for step in steps_of(config, Letterbox):
        step.update(config.framing)
    for step in steps_of(config, LoadImageFromFile):
        if gaps or "motion_gaps" in step:
            step.update(motion_gaps=gaps)
    for dataset in _datasets(config):
        if issubclass(class_of(DATASETS, dataset), TrainingDataset):
            dataset.framing = dict(config.framing)
            if gaps or dataset.get("motion"):
                dataset.motion = dict(dataset.get("motion") or {}, gaps=gaps)


def _from_stock_preprocessor(stock: dict) -> dict:
    """Upstream's takes data samples, and our batches are tables. Its settings carry over."""
    if not issubclass(class_of(MODELS, stock), ImgDataPreprocessor):
        raise UserError(f"model.data_preprocessor: {stock['type']} cannot take our batches. Use FramePreprocessor.")
    given = {key: value for key, value in stock.items() if value}
    if 32 % given.get("pad_size_divisor", 1) == 0:  # batches are padded to that already
        given.pop("pad_size_divisor", None)
    refuse_unread("model.data_preprocessor", given, ("type", *NORMALISATION))
    return dict(mean=(0, 0, 0), std=(1, 1, 1), bgr_to_rgb=False) | given | dict(type="mmuav.FramePreprocessor")


def fit_preprocessor(model: Any) -> None:
    """Make it one of ours, with its mean and std written out."""
    preprocessor = model.get("data_preprocessor")
    if preprocessor and not issubclass(class_of(MODELS, preprocessor), FramePreprocessor):
        preprocessor = _from_stock_preprocessor(preprocessor)
    backbone = model.get("backbone") and {"_scope_": model.get("_scope_"), **model.backbone}
    preprocessor = complete_preprocessor(preprocessor, backbone)
    if is_upstream(model) and not issubclass(class_of(MODELS, preprocessor), UpstreamPreprocessor):
        preprocessor["type"] = "mmuav.UpstreamPreprocessor"
    model.data_preprocessor = preprocessor


def fit_to_spec(config: Config, spec: ModelSpec) -> None:
    """Take what was resolved in training: the classes, the framing, the zooms and the normalisation."""
    set_classes(config, spec.classes)
    fit_preprocessor(config.model)
    config.model.data_preprocessor.update({key: getattr(spec, key) for key in NORMALISATION})
    config.model.test_cfg = dict(config.model.get("test_cfg") or {}, zooms=spec.zooms, largest=spec.largest)
    config.framing = dict(size=spec.size, max_zoom=spec.max_zoom)
    if spec.motion_gaps or config.model.get("motion_gaps"):
        config.model.motion_gaps = spec.motion_gaps
    config.data.split_seed = spec.split_seed
    spread_input(config)
    for metric in dicts_in([config.get("val_evaluator"), config.get("test_evaluator")]):
        if "type" in metric and issubclass(class_of(METRICS, metric), DetectionMetric):
            metric.update(model_classes=spec.classes)
            metric.setdefault("score_thr", spec.score_thr)


def raise_caps(model: Any, corpus: Corpus) -> None:
    test_cfg = final_test_cfg(model.get("test_cfg") or {})
    if "max_per_img" not in test_cfg:
        return
    crowd = room_for(record for records in corpus.splits.values() for record in records)
    test_cfg["max_per_img"] = max(test_cfg["max_per_img"], min(crowd, model.get("num_queries", crowd)))
    if "nms_pre" in test_cfg:
        test_cfg["nms_pre"] = max(test_cfg["nms_pre"], _CANDIDATES_PER_OBJECT * crowd)


def fit_for_training(config: Config, corpus: Corpus) -> list[str]:
    """Gives what the user should be told."""
    train = records_of(corpus, "train")
    if not any((~record.crowd).any() for record in train):
        raise UserError(f"{', '.join(config.data.paths)}: the training split has no boxes")
    sizes = ", ".join(f"{len(records):,} {split}" for split, records in corpus.splits.items())
    notes = [f"Data: {corpus.format}, classes {corpus.classes}, images: {sizes}", *summarise_problems(corpus.problems)]
    if config.data.frame_stride is None and corpus.frame_stride > 1:
        notes.append(f"Taking one video frame in {corpus.frame_stride}. --frame-stride changes that.")
    if "val" not in corpus.splits:
        config.val_dataloader = config.val_cfg = config.val_evaluator = None
    set_classes(config, corpus.classes)
    fit_preprocessor(config.model)
    raise_caps(config.model, corpus)
    dataset = config.train_dataloader.dataset
    if issubclass(class_of(DATASETS, dataset), CropDataset):
        asked = {key: dataset[key] for key in ("crop", "scale", "least_side") if dataset.get(key)}
        plan = plan_crops(train, **asked, **config.framing)
        config.framing = dict(size=plan.framing.size, max_zoom=plan.framing.max_zoom)
        dataset.update(crop=plan.crop, scale=plan.scale)
        given = {key: value for key, value in (config.model.get("test_cfg") or {}).items() if value is not None}
        config.model.test_cfg = dict(zooms=plan.zooms, largest=plan.largest) | given
        notes.append(f"Recipe: {plan}")
    spread_input(config)
    return notes


def is_mixed(wrapper: dict) -> bool:
    return "type" in wrapper and issubclass(class_of(OPTIM_WRAPPERS, wrapper), MixedOptimWrapper)


def fit_to_machine(config: Config) -> None:
    for loader in filter(None, map(config.get, _LOADERS)):
        if loader.get("num_workers") is None:
            loader.num_workers = machine.loader_workers()
        if loader.get("batch_size") is None:
            loader.batch_size = 8 if torch.cuda.is_available() else 1  # one frame stays in a CPU's cache
        if "data" in config and issubclass(class_of(DATASETS, loader.dataset), MosaicDataset):
            loader.dataset.setdefault("cache_gb", machine.mosaic_cache_gb())
    wrapper = config.get("optim_wrapper") or {}
    if is_mixed(wrapper) and wrapper.get("precision", "auto") == "auto" and is_upstream(config.model):
        # Upstream's losses and operators are not written for bf16.
        wrapper["precision"] = "fp16" if torch.cuda.is_available() else "fp32"
