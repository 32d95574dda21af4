"""What a config feeds its model, after sampling and the pipeline."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from mmengine.config import Config
from mmengine.runner import set_random_seed

from mmuav.apis.arguments import Say, tell
from mmuav.data.records import IGNORED
from mmuav.datasets.base import BatchRequest, Sample, TrainingDataset
from mmuav.datasets.crops import CropDataset
from mmuav.engine.config import config_errors, load_config
from mmuav.engine.fit import fit_to_machine
from mmuav.engine.loaders import EpochRequests
from mmuav.engine.resolving import resolve_for_training
from mmuav.errors import UserError
from mmuav.io.drawing import colour_of, jpeg, legible
from mmuav.io.ownership import Ledger, refuse_inside_dataset
from mmuav.models.building import in_scope
from mmuav.models.samples import ground_truth
from mmuav.registry import DATASETS

_LEAST_SIDE = 480  # of a picture, so that a crop's captions do not hide it
_IGNORED_COLOUR = (200, 200, 200)


def _samples_in(images: Sequence[torch.Tensor], labelling: Any) -> Iterator[Sample]:
    """A batch, with its labels read as the loss reads them."""
    owners, labels, boxes = (torch.cat(x).numpy() for x in zip(*ground_truth(labelling, torch.device("cpu"))))
    for index, image in enumerate(images):
        yield Sample(image.permute(1, 2, 0).numpy(), boxes[owners == index], labels[owners == index])


def _first_epoch(dataset: TrainingDataset, loader: dict, seed: int) -> Iterator[Sample]:
    if not isinstance(dataset, CropDataset) or dataset.paste:  # with nothing to paste, it would only fill the cache
        dataset.prepare()
    requests = EpochRequests(dataset, loader, seed)
    requests.position = lambda: (0, 0)
    requests.request = lambda step, indices: BatchRequest(seed, step, requests.batch_size, requests.slots, indices)
    for request in requests:
        batch = dataset[request]
        yield from _samples_in(batch["inputs"], batch["data_samples"])


def _spread_over(dataset: Any, count: int, scored: bool) -> Iterator[Sample]:
    """Boxes that are `scored` stay in the source's pixels, whatever the pipeline does to the image."""
    for index in np.unique(np.linspace(0, len(dataset) - 1, min(count, len(dataset))).astype(int)).tolist():
        item = dataset[index]
        [sample] = _samples_in([item["inputs"]], [item["data_samples"]])
        if scored:
            top, _, left, _ = item["data_samples"].get("pad_param", (0, 0, 0, 0))
            scale = item["data_samples"].get("scale_factor", (1, 1))
            sample = sample._replace(boxes=sample.boxes * np.tile(scale, 2) + [left, top] * 2)
        yield sample


def fed_samples(config: Config, split: str, count: int, say: Say = tell) -> tuple[list[str], Iterator[Sample]]:
    """The classes, and the first `count` samples of training, or as many from all over another split."""
    config.update(resume=False, load_from=None)
    resolved = resolve_for_training(config, {})
    config = resolved.config
    for note in resolved.notes:
        say(note)
    if not (loader := config.get(f"{split}_dataloader")):
        raise UserError(f"{config.filename} has no {split}_dataloader, or its data has no such split")
    seed = set_random_seed((config.get("randomness") or {}).get("seed"))
    corpus = dict(corpus=resolved.corpus) if resolved.corpus else None
    with config_errors(config):
        in_scope(config.get("default_scope"), lambda: fit_to_machine(config))
        dataset = in_scope(config.get("default_scope"), lambda: DATASETS.build(loader.dataset, default_args=corpus))
    classes = list(dataset.metainfo["classes"])
    if isinstance(dataset, TrainingDataset):
        return classes, itertools.islice(_first_epoch(dataset, loader, seed), count)
    return classes, _spread_over(dataset, count, scored=split != "train")


def annotate(sample: Sample, classes: Sequence[str]) -> np.ndarray:
    """Enlarged by whole pixels, with nothing drawn inside an object's box. Ignored regions are crossed out.

    Any motion planes stand to the right.
    """
    zoom = -(-_LEAST_SIDE // max(sample.image.shape[:2]))
    image = sample.image.clip(0, 255).astype(np.uint8)
    image = np.hstack([image[:, :, :3], *(image[:, :, [plane] * 3] for plane in range(3, image.shape[2]))])
    picture = cv2.resize(image, None, None, zoom, zoom, cv2.INTER_NEAREST)
    for box, label in zip(sample.boxes, sample.labels.tolist()):
        left, top, right, bottom = (box * zoom + [-1, -1, 0, 0]).round().astype(int).tolist()
        name, colour = ("ignored", _IGNORED_COLOUR) if label == IGNORED else (legible(classes[label]), colour_of(label))
        cv2.rectangle(picture, (left, top), (right, bottom), colour)
        if label == IGNORED:
            cv2.line(picture, (left, top), (right, bottom), colour)
            cv2.line(picture, (left, bottom), (right, top), colour)
        (width, height), below = cv2.getTextSize(name, cv2.FONT_HERSHEY_SIMPLEX, 0.45, 1)
        height += below
        x = max(min(left, picture.shape[1] - width), 0)
        y = top - height - 3 if top > height + 2 else min(bottom + 3, picture.shape[0] - height)
        cv2.rectangle(picture, (x, y), (x + width, y + height), colour, cv2.FILLED)
        cv2.putText(picture, name, (x, y + height - below), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (0, 0, 0), 1, cv2.LINE_AA)
    return picture


def browse(
    config: str | Path,
    output_dir: str | Path | None = None,
    split: str = "train",
    count: int = 64,
    options: Mapping[str, Any] | None = None,
) -> Iterator[np.ndarray]:
    """Yields annotated BGR pictures, and with `output_dir`, writes each as it goes."""
    if count < 1:
        raise UserError(f"--count must be 1 or more, not {count}")
    if output_dir:
        refuse_inside_dataset(Path(output_dir))
    classes, samples = fed_samples(load_config(config, options), split, count)
    for number, sample in enumerate(samples):
        picture = annotate(sample, classes)
        if output_dir:
            Ledger(Path(output_dir)).write(f"{split}_{number:04d}.jpg", jpeg(picture, quality=95))
        yield picture
