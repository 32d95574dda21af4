"""A training pipeline of registry transforms, which get each sample under MMDetection's keys."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from mmengine.dataset import Compose

from mmuav.compat.albumentations import import_albumentations_offline
from mmuav.data.records import IGNORED
from mmuav.errors import UserError
from mmuav.registry import TRANSFORMS

type Labelled = tuple[np.ndarray, np.ndarray, np.ndarray]  # an image, its boxes and their labels
_MIXED = 3  # the most other samples that a stock transform takes: a mosaic's
_KEY = "train_dataloader.dataset.pipeline"


def build_pipeline(steps: Sequence[Any]) -> Compose:
    if steps:
        import_albumentations_offline()
    return Compose([TRANSFORMS.build(step) if isinstance(step, dict) else step for step in steps])


def _steps(pipeline: Compose) -> list[Any]:
    """Less those of a pasted stock pipeline that load and pack, which the dataset does itself."""
    if not pipeline.transforms:
        return []
    from mmcv.transforms import LoadAnnotations, LoadImageFromFile
    from mmdet.datasets.transforms import PackDetInputs

    from mmuav.datasets.transforms import testing

    done = (LoadImageFromFile, LoadAnnotations, PackDetInputs, testing.LoadImageFromFile, testing.PackInputs)
    return [step for step in pipeline.transforms if not isinstance(step, done)]


def _mixes(step: Any) -> bool:
    """Whether it joins images that the dataset hands it. The cached kind remembers its own."""
    return hasattr(step, "get_indexes") and not hasattr(step, "results_cache")


def mixed_samples(pipeline: Compose) -> int:
    return _MIXED if any(map(_mixes, pipeline.transforms)) else 0


@contextmanager
def _seeded(steps: Sequence[Any], seed: int) -> Iterator[None]:
    """So that a sample is the same in any worker, and after a resume."""
    states = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    for step in steps:
        if albumentations := getattr(step, "aug", None):
            albumentations.set_random_seed(seed)
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


def _results(image: np.ndarray, boxes: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    from mmdet.structures.bbox import HorizontalBoxes

    return dict(
        img=image,
        img_shape=image.shape[:2],
        ori_shape=image.shape[:2],
        gt_bboxes=HorizontalBoxes(boxes.astype(np.float32).reshape(-1, 4)),
        gt_bboxes_labels=labels.astype(np.int64),
        gt_ignore_flags=labels == IGNORED,
    )


def _labelled(results: dict[str, Any]) -> Labelled:
    image, boxes = results["img"], results["gt_bboxes"]
    if image.dtype != np.uint8:
        image = image.round().clip(0, 255).astype(np.uint8)
    height, width = image.shape[:2]
    boxes = np.asarray(getattr(boxes, "tensor", boxes)).reshape(-1, 4).clip(0, [width, height] * 2)
    seen = (boxes[:, 2:] > boxes[:, :2]).all(1)
    return (
        np.broadcast_to(np.atleast_3d(image), (height, width, 3)),
        boxes[seen],
        np.asarray(results["gt_bboxes_labels"])[seen],
    )


def apply_pipeline(pipeline: Compose, sample: Labelled, others: Sequence[Labelled], seed: int) -> Labelled | None:
    """None if a transform rejects the sample. `others` are for those that mix images."""
    steps = _steps(pipeline)
    results = _results(*sample)
    with _seeded(steps, seed):
        for step in steps:
            try:
                if _mixes(step):
                    count = np.size(step.get_indexes(range(len(others))))
                    results["mix_results"] = [_results(*other) for other in others[:count]]
                results = step(results)
            except (KeyError, AssertionError, TypeError, AttributeError) as error:
                raise UserError(f"{_KEY}: {type(step).__name__} cannot take a sample: {error!r}") from error
            if results is None:
                return None
            if "img_norm_cfg" in results:
                raise UserError(f"{_KEY}: in place of {type(step).__name__}, set model.data_preprocessor.mean and .std")
            results.pop("mix_results", None)
    return _labelled(results)
