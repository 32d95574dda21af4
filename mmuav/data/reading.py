"""From paths to one corpus: recognise each layout, then settle classes, ids and splits."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from mmuav.data.classes import class_key, rename_classes
from mmuav.data.formats.tree import split_named
from mmuav.data.holdout import file_keys, hold_out, hold_out_again
from mmuav.data.recognition import read_dataset
from mmuav.data.records import IGNORED, Corpus, Problem, Record
from mmuav.errors import UserError
from mmuav.zoo import ASSETS

SPLITS = ("train", "val", "test")
SAMPLE = "sample"


def locate_data(path: str | Path) -> Path:
    """The absolute path, where `sample` is the bundled dataset unless such a folder is at hand."""
    if str(path) == SAMPLE and not os.path.exists(path):
        return ASSETS / SAMPLE
    if not os.path.exists(path):
        raise UserError(f"{path}: no such dataset folder or file")
    return Path(os.path.abspath(path))


def _relabel(corpus: Corpus, labels: list[int | None], place: str) -> None:
    if labels == list(range(len(labels))):
        return
    gone = -2
    table, dropped = np.array([*(gone if label is None else label for label in labels), IGNORED]), Counter[int]()
    for record in (record for records in corpus.splits.values() for record in records):
        new = table[record.labels]
        dropped.update(record.labels[new == gone].tolist())
        record.unclipped = record.scored_boxes[new != gone]
        record.boxes, record.labels, record.crowd = (x[new != gone] for x in (record.boxes, new, record.crowd))
    for label, count in dropped.items():
        corpus.problems.append(Problem("dropped class", place, f"{count} boxes of {corpus.classes[label]!r} dropped"))
    corpus.category_ids = {
        split: {key: int(table[label]) for key, label in ids.items()} for split, ids in corpus.category_ids.items()
    }


def _part_val_from_train(corpus: Corpus, place: str) -> None:
    """An image in both stays in val, unless that would take most of train, as `val: images/train` would."""
    train, val = corpus.splits.get("train", []), corpus.splits.get("val", [])
    if shared := train and {record.name for record in val} & {record.name for record in train}:
        loser = "val" if 2 * len(shared) > len(train) else "train"
        corpus.splits[loser] = [record for record in corpus.splits[loser] if record.name not in shared]
        detail = f"{len(shared)} images, such as {min(shared)}, are in both train and val; taken out of {loser}"
        corpus.problems.append(Problem("overlapping splits", place, detail))


def _ensure_validation(corpus: Corpus, place: str, seed: int, held_out: Collection[str]) -> None:
    _part_val_from_train(corpus, place)
    train = corpus.splits.get("train", [])
    if train and not corpus.splits.get("val"):
        keys = file_keys(train)
        known = {path for path, key in keys.items() if key in held_out}
        train, val = hold_out_again(train, known) if known else hold_out(train, seed)
        corpus.held_out = sorted({keys[record.path] for record in val})
        how = "as in training" if known else "by video or scene"
        detail = f"{len(val)} images held out {how}" if val else "too few videos or scenes to hold one out"
        corpus.problems.append(Problem("no validation split", place, detail))
        corpus.splits.update(train=train, val=val)
        corpus.category_ids["val"] = corpus.category_ids["train"]


def read_corpus(
    paths: str | Path | Sequence[str | Path],
    class_map: Mapping[str, str] | None = None,
    frame_stride: int | None = 1,
    split_seed: int = 0,
    held_out: Collection[str] = (),
) -> Corpus:
    """Read one dataset, or several as one. `class_map` renames and merges classes; a name mapped to "" is dropped.

    A `frame_stride` of None suits the data. `held_out` is an earlier corpus's: data with no val split that has some of
    those files gets them as its val again, and for other data the seed decides.
    """
    if frame_stride is not None and frame_stride < 1:
        raise UserError(f"The frame stride must be 1 or more, not {frame_stride}")
    if split_seed < 0:
        raise UserError(f"The split seed must be 0 or more, not {split_seed}")
    places = [locate_data(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]
    parts = [read_dataset(place, frame_stride) for place in places]
    names = [name for part in parts for name in part.classes]
    if unknown := [old for old in class_map or {} if class_key(old) not in map(class_key, names)]:
        raise UserError(f"--class-map names {unknown}, but the data's classes are {names}")
    classes, labels = rename_classes(names, class_map or {})
    splits: dict[str, list[Record]] = {split: [] for split in SPLITS}
    for place, part in zip(places, parts):
        # Before renaming, so that a class map never moves an image.
        _ensure_validation(part, str(place), split_seed, frozenset(held_out))
        _relabel(part, labels[: len(part.classes)], str(place))
        labels = labels[len(part.classes) :]
        for split, records in part.splits.items():
            for record in records if len(parts) > 1 else ():
                record.scene = record.scene and f"{place}:{record.scene}"
            splits[split] += records
    category_ids = parts[0].category_ids
    if len(parts) > 1:
        category_ids = {split: {label + 1: label for label in range(len(classes))} for split in splits}
        for records in splits.values():
            for number, record in enumerate(records, 1):
                record.id = number
                record.own_id = False
    formats = "+".join(dict.fromkeys(part.format for part in parts))
    problems = [problem for part in parts for problem in part.problems]
    return Corpus(
        formats,
        classes,
        {split: records for split, records in splits.items() if records},
        problems,
        category_ids,
        held_out=[key for part in parts for key in part.held_out],
        frame_stride=max((part.frame_stride for part in parts), default=1),
    )


def records_of(corpus: Corpus, split: str) -> list[Record]:
    records = corpus.splits.get(split_named(split) or split)
    if not records:
        raise UserError(f"The data has no {split} split. It has: {', '.join(corpus.splits)}")
    return records


def summarise_problems(problems: Sequence[Problem]) -> list[str]:
    """A line for each kind: how many, and the first."""
    first = {problem.kind: problem for problem in reversed(problems)}
    return [f"{count} x {kind}, such as {first[kind]}" for kind, count in Counter(p.kind for p in problems).items()]
