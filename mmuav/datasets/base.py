"""What the datasets share: their records, and for training, batches that follow from a seed."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset, get_worker_info

from mmuav.data.reading import read_corpus, records_of
from mmuav.data.records import Corpus, Record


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


@dataclass(frozen=True)
class Ticket:
    """All that decides one process's share of a batch, so that any worker, or a resumed run, makes the same one.

    `slots` are its places in the global batch of `batch_size`. `final` is set for the schedule's last stretch.
    `hard_spots` [N, 4] are the record, x, y and scale of recent false alarms.
    """

    seed: int
    step: int
    batch_size: int
    slots: range
    final: bool = False
    hard_spots: np.ndarray | None = None


Sample = tuple[np.ndarray, np.ndarray, np.ndarray, Sequence[float]]


class TrainingDataset(RecordDataset):
    """Indexed by `Ticket`, and gives whole batches. `len` is the number of samples in an epoch."""

    threads = 1  # that make a batch when there are no loader workers

    def prepare(self) -> None:
        """Work that is better done once, before loader workers start."""

    def sample(self, ticket: Ticket, slot: int, rng: np.random.Generator) -> Sample:
        """An image [H, W, 3], its boxes and labels, and its origin: what the dataset needs to find it again."""
        raise NotImplementedError

    def __getitem__(self, ticket: Ticket) -> dict[str, Any]:

        def make(slot: int) -> Sample:
            return self.sample(ticket, slot, np.random.default_rng([ticket.seed, ticket.step, slot]))

        with ThreadPoolExecutor(self.threads) as pool:
            samples = list((pool.map if self.threads > 1 and not get_worker_info() else map)(make, ticket.slots))
        images, boxes, labels, origins = zip(*samples)
        owners = np.repeat(np.arange(len(samples)), [len(part) for part in labels])
        targets = np.column_stack([owners, np.concatenate(labels), np.concatenate(boxes)]).astype(np.float32)
        return dict(
            inputs=torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2),
            data_samples=dict(bboxes_labels=torch.from_numpy(targets)),
            origins=torch.tensor(origins, dtype=torch.float64),
        )
