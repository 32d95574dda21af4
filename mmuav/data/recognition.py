"""From one path to its corpus: which reader takes it, and what that reader leaves."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np

from mmuav.data.accounting import account_for, unaccounted
from mmuav.data.formats import READERS, coco, voc, yolo
from mmuav.data.formats.builder import Builder
from mmuav.data.formats.tree import Tree, split_named
from mmuav.data.records import IGNORED, Corpus
from mmuav.errors import UserError

_BARE_YOLO = (yolo.FORMAT, functools.partial(yolo.read, last_resort=True))


def _first_reading(path: Path, frame_stride: int | None) -> Builder:
    readers: tuple = READERS
    if path.is_dir():
        tree = Tree(path)
    elif path.suffix.lower() == ".json":
        readers = (coco,)
        tree = Tree(path.parent.parent if path.parent.name.lower() == "annotations" else path.parent, path)
    else:
        tree = Tree(path.parent, path)
    attempts: list[tuple[str, Callable]] = [(reader.FORMAT, reader.read) for reader in readers]
    for format, read in attempts + [_BARE_YOLO] * (yolo in readers):
        if read(builder := Builder(tree, format, frame_stride)):
            return builder
    message = f"{path}: no dataset recognised. Looked for:" + "".join(f"\n  {reader.LOOKS_FOR}" for reader in readers)
    labels = [file for file, kind in unaccounted(tree, set()) if kind == "label"] if path.is_dir() else []
    raise UserError(message + (f"\n{labels[0]} is in another format, or its images are missing." if labels else ""))


def _borrow_labels(builder: Builder, format: str, read: Callable[[Builder], bool]) -> None:
    """Give images that have no label file the boxes that another format's files have for them."""
    other = Builder(builder.tree, format, only=set(builder.unlabelled))
    try:
        read(other)
    except UserError:
        return  # its files stay unused, and are named as such
    labelled = {record.path: record for records in other.corpus.splits.values() for record in records}
    labelled = {path: record for path, record in labelled.items() if len(record.labels)}
    if not labelled:
        return
    for record in (record for records in builder.corpus.splits.values() for record in records):
        if source := labelled.get(record.path):
            names = [None if label == IGNORED else other.corpus.classes[label] for label in source.labels]
            record.labels = np.array([builder.label_named(name, record.path) if name else IGNORED for name in names])
            record.boxes = source.boxes
            record.crowd = source.crowd
            builder.unlabelled.pop(record.path, None)
    files = {image: other.label_files[image] for image in labelled}
    builder.label_files.update(files)
    borrowed = {*files.values(), *files}
    for kind, place, detail in other.corpus.problems:
        if kind == "unnamed classes" or not borrowed.isdisjoint((place, place.rpartition(":")[0])):
            builder.report(kind, place, detail)
    for path in sorted(set(files.values())):
        builder.report("mixed formats", path, f"read for images that have no {builder.corpus.format} label file")


def _own_split(folder: Path) -> str | None:
    """The split that a folder passed by itself is, such as `valid` or `VisDrone2019-DET-val`."""
    last_word = folder.name.lower().removesuffix("-dev").rpartition("-")[2]
    return split_named(last_word) if last_word.isalpha() else None


def read_dataset(path: Path, frame_stride: int | None) -> Corpus:
    builder = _first_reading(path, frame_stride)
    corpus = builder.corpus
    for format, read in ((voc.FORMAT, voc.read), (coco.FORMAT, coco.read), _BARE_YOLO):
        if builder.unlabelled and format != corpus.format:
            _borrow_labels(builder, format, read)
    builder.finish()
    account_for(builder)
    corpus.splits = {split: records for split, records in corpus.splits.items() if records}
    if not corpus.splits:
        cause = f" {len(corpus.problems)} problems, the first: {corpus.problems[0]}" if corpus.problems else ""
        raise UserError(f"{path}: read as {corpus.format}, but it has no usable image.{cause}")
    if list(corpus.splits) == ["train"] and path.is_dir() and (named := _own_split(path)):
        corpus.splits = {named: corpus.splits["train"]}
        corpus.category_ids = {named: corpus.category_ids.get("train", {})}
    first_id = 0 if corpus.format == yolo.FORMAT else 1
    for split, records in corpus.splits.items():
        if not corpus.category_ids.get(split):
            corpus.category_ids[split] = {label + first_id: label for label in range(len(corpus.classes))}
        for place, record in enumerate(records, 1):
            record.own_id = record.id is not None
            record.id = record.id if record.own_id else place
    return corpus
