"""What `mmuav data check` reports."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mmuav.data.crop_plan import object_sides, plan_crops
from mmuav.data.likeness import near_copies
from mmuav.data.pixels import read_record
from mmuav.data.records import Corpus, Problem, Record, spread
from mmuav.errors import UserError
from mmuav.io.drawing import draw
from mmuav.structures.framing import Framing

_PERCENTILES = (0, 5, 50, 95, 100)
_CELL, _COLUMNS, _ROWS = 400, 5, 4
_VIDEO_SAMPLE = 30  # frames; neighbours add nothing, and decoding them all is slow


def find_leaks(corpus: Corpus) -> dict[str, list[Problem]]:
    """For val and test, the images that nearly repeat one in an earlier split."""
    compared = [
        (group, record)
        for group, records in enumerate(corpus.splits.values())
        for place, record in enumerate(records)
        if record.frame is None or place % _VIDEO_SAMPLE == 0
    ]
    groups, records = np.array([group for group, _ in compared]), [record for _, record in compared]
    splits: list[str] = list(corpus.splits)
    leaks: dict[str, list[Problem]] = {split: [] for split in splits[1:]}
    for index, other in near_copies(records, groups) if leaks else ():
        detail = f"nearly repeats {records[other].name} in {splits[groups[other]]}"
        leaks[splits[groups[index]]].append(Problem("near duplicate", records[index].name, detail))
    return leaks


def all_problems(corpus: Corpus, leaks: dict[str, list[Problem]]) -> list[Problem]:
    return [*corpus.problems, *(problem for found in leaks.values() for problem in found)]


def _sides(records: Sequence[Record], framing: Framing) -> dict[str, Any]:
    sides = np.percentile(object_sides(records, framing), _PERCENTILES).round(1).tolist()
    return dict(size=framing.size, long_side_percentiles=dict(zip(map(str, _PERCENTILES), sides)))


def describe(corpus: Corpus, leaks: dict[str, list[Problem]]) -> dict[str, Any]:
    splits = {}
    for split, records in corpus.splits.items():
        labels, crowd = (np.concatenate([getattr(record, name) for record in records]) for name in ("labels", "crowd"))
        splits[split] = dict(
            images=len(records),
            boxes=int((~crowd).sum()),
            ignored_regions=int(crowd.sum()),
            background_images=sum(all(record.crowd.tolist()) for record in records),
            boxes_by_class=dict(
                zip(corpus.classes, np.bincount(labels[~crowd], minlength=len(corpus.classes)).tolist())
            ),
            near_duplicates=len(leaks[split]) if split in leaks else None,
        )
    (first, records), sizes = next(iter(corpus.splits.items())), {}
    if splits[first]["boxes"]:
        records = [record for record in records[:: len(records) // 5000 + 1] if not record.crowd.all()] or records
        sizes = dict(
            papers=_sides(records, Framing(640)), fast=_sides(records, plan_crops(corpus.splits[first]).framing)
        )
    problems = [*map(str, all_problems(corpus, leaks))]
    return dict(format=corpus.format, classes=corpus.classes, splits=splits, box_sizes=sizes, problems=problems)


def contact_sheet(corpus: Corpus) -> np.ndarray:
    """Images from all through the data, with their boxes."""
    records, framing, cells = [r for records in corpus.splits.values() for r in records], Framing(_CELL, multiple=1), []
    for record in spread(records, _COLUMNS * _ROWS):
        try:
            image = framing.scale(read_record(record))
        except UserError:
            continue
        labels = record.training_labels().tolist()
        captions = ["ignored" if label < 0 else corpus.classes[label] for label in labels]
        cells.append(draw(image, record.boxes * image.shape[1] / record.width, labels, captions))
    height = max((len(cell) for cell in cells), default=1)
    cells += [np.zeros((1, 1, 3), np.uint8)] * (-len(cells) % _COLUMNS if cells else _COLUMNS)
    cells = [framing.pad(cell, _CELL + 2, height + 2) for cell in cells]
    return np.vstack([np.hstack(cells[at : at + _COLUMNS]) for at in range(0, len(cells), _COLUMNS)])
