"""What the datasets share: their records, and for training, batches that follow from a seed."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from mmengine.dataset import Compose
from torch.utils.data import Dataset, get_worker_info

from mmuav.data.reading import read_corpus, records_of
from mmuav.data.records import Corpus, Record
from mmuav.datasets.motion import MotionRecipe, Past
from mmuav.datasets.transforms.stock import apply_pipeline, build_pipeline, mixed_samples
from mmuav.errors import UserError
from mmuav.structures.framing import PAD_VALUE, round_up

_ATTEMPTS = 50  # at a sample that the pipeline does not reject


class RecordDataset(Dataset):
    """One `split` of the `corpus`, or of the data that `source` gives `read_corpus` the arguments for."""

    def __init__(
        self,
        split: str,
        source: dict | None = None,
        corpus: Corpus | None = None,
        metainfo: dict | None = None,
        lazy_init: bool = False,
    ) -> None:
        self.metainfo = dict(metainfo or {})
        self.records: Sequence[Record] = []
        if not lazy_init:
            corpus = corpus or read_corpus(**(source or {}))
            self.records = records_of(corpus, split)
            self.metainfo["classes"] = list(corpus.classes)

    def __len__(self) -> int:
        return len(self.records)

    def __deepcopy__(self, memo: dict) -> Self:
        return self  # MMEngine copies a loader's config, and with it a dataset that is built already

    def get_cat_ids(self, index: int) -> list[int]:
        """The labels in an image, which samplers that balance classes ask for."""
        record = self.records[index % len(self.records)]
        return record.labels[~record.crowd].tolist()


@dataclass(frozen=True)
class BatchRequest:
    """All that decides one process's share of a batch, so that any worker, or a resumed run, makes the same one.

    `slots` are its places in the global batch of `batch_size`, and `indices` the images that a sampler chose for them.
    `final` is set for the schedule's last stretch. `hard_negatives` [N, 4] are the record, x, y and scale of recent
    false alarms. `neighbours` [slots, K] are the images that each slot has in the steps around this one.
    """

    seed: int
    step: int
    batch_size: int
    slots: range
    indices: Sequence[int] | None = None
    final: bool = False
    hard_negatives: np.ndarray | None = None
    neighbours: np.ndarray | None = None

    def for_slot(self, number: int) -> Self:
        """The request for one of its samples alone."""
        own = slice(number, number + 1)
        neighbours = None if self.neighbours is None else self.neighbours[own]
        return replace(self, slots=self.slots[own], indices=self.indices and self.indices[own], neighbours=neighbours)


class Sample(NamedTuple):
    """A BGR `image` [H, W, 3] with `boxes` [N, 4] and `labels` [N]. With `origin`, its dataset can find it again.

    For a model with motion input it has a `past`, unless it is to be seen as a still.
    """

    image: np.ndarray
    boxes: np.ndarray
    labels: np.ndarray
    origin: Sequence[float] = ()
    past: Past | None = None


class TrainingDataset(RecordDataset):
    """Indexed by `BatchRequest`, and gives whole batches. `len` is the number of samples in an epoch.

    A subclass samples, and then each sample goes through the `pipeline` of registry transforms.
    """

    threads = 1  # that make a batch when there are no loader workers
    picks_images = False  # by itself, unless the loader has a sampler

    def __init__(self, pipeline: Sequence[dict] = (), motion: dict | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.motion = MotionRecipe(**(motion or {}))
        self.pipeline: Compose = build_pipeline(pipeline)

    def prepare(self) -> None:
        """Work that is better done once, before loader workers start."""

    def sample(self, request: BatchRequest, index: int | None, rng: np.random.Generator) -> Sample:
        """From the record at `index`, or with None, from any."""
        raise NotImplementedError

    def _transformed(self, sample: Sample, request: BatchRequest, rng: np.random.Generator) -> Sample:
        for _ in range(_ATTEMPTS):
            others = [self.sample(request, None, rng) for _ in range(mixed_samples(self.pipeline))]
            seed = int(rng.integers(2**32))
            if result := apply_pipeline(self.pipeline, sample[:3], [other[:3] for other in others], seed):
                return Sample(*result, sample.origin, self._transformed_past([sample, *others], seed))
            sample = self.sample(request, None, rng)
        raise UserError(f"train_dataloader.dataset.pipeline rejected {_ATTEMPTS} samples in a row")

    def _transformed_past(self, samples: Sequence[Sample], seed: int) -> Past | None:
        """Each frame takes the pipeline with the same seed. Mixed with a still, a sample is one too."""
        pasts = [sample.past for sample in samples if sample.past]
        if len(pasts) < len(samples):
            return None
        frames = []
        for moment in zip(*(past.frames(sample.image) for past, sample in zip(pasts, samples))):
            first, *others = ((np.dstack([grey] * 3), x.boxes, x.labels) for grey, x in zip(moment, samples))
            if not (result := apply_pipeline(self.pipeline, first, others, seed)):
                return None
            frames.append(result[0][:, :, 1].astype(np.float32))
        return Past(np.stack(frames[1:]) - frames[0], all(past.filmed for past in pasts))

    def _model_input(self, sample: Sample, rng: np.random.Generator) -> Sample:
        return sample._replace(image=self.motion.model_input(sample.image, sample.past, sample.boxes, rng))

    def samples(self, request: BatchRequest) -> list[Sample]:
        generators = [np.random.default_rng([request.seed, request.step, slot]) for slot in request.slots]
        indices: Sequence[int | None] = request.indices or [None] * len(generators)
        requests = [request.for_slot(number) for number in range(len(generators))]
        with ThreadPoolExecutor(self.threads) as pool:
            each: Any = pool.map if self.threads > 1 and not get_worker_info() else map
            samples = list(each(self.sample, requests, indices, generators))
            if self.pipeline.transforms:  # one at a time, since stock transforms draw from the global generators
                samples = list(map(self._transformed, samples, requests, generators))
            return list(each(self._model_input, samples, generators)) if self.motion.gaps else samples

    def __getitem__(self, request: BatchRequest) -> dict[str, Any]:
        images, boxes, labels, origins, _ = zip(*self.samples(request))
        owners = np.repeat(np.arange(len(images)), [len(part) for part in labels])
        targets = np.column_stack([owners, np.concatenate(labels), np.concatenate(boxes)]).astype(np.float32)
        return dict(
            inputs=torch.from_numpy(_stack(images)).permute(0, 3, 1, 2),
            data_samples=dict(bboxes_labels=torch.from_numpy(targets)),
            origins=torch.tensor(origins, dtype=torch.float64),
        )


def _stack(images: Sequence[np.ndarray]) -> np.ndarray:
    """[B, H, W, C]. A pipeline may give any sizes, which are padded right and below to one multiple of 32."""
    height, width = (round_up(max(image.shape[axis] for image in images), 32) for axis in (0, 1))
    if all(image.shape[:2] == (height, width) for image in images):
        return np.stack(images)
    batch = np.full((len(images), height, width, images[0].shape[2]), PAD_VALUE, np.uint8)
    for target, image in zip(batch, images):
        target[: image.shape[0], : image.shape[1]] = image
    return batch
