"""Which of a split's images and classes a file of results means. Tools name and number them in several ways."""

import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mmuav.data.classes import match_classes
from mmuav.data.formats.coco import as_id
from mmuav.data.formats.pairing import path_parts, shared_tail
from mmuav.data.formats.tree import name_key, split_named, stem
from mmuav.data.records import Record
from mmuav.errors import UserError
from mmuav.evaluation.tables import Found, Truths, pairs
from mmuav.structures.boxes import iou

UNSCORED = -1  # the place of an image, or the label of a class, that the split does not have
_DECISIVE = 2.0  # times the fit of another reading


def _each(values: Sequence[Hashable], meaning: Callable[[Any], int | None]) -> np.ndarray | None:
    """The meaning of every value, or None if some value has none."""
    table = {value: meaning(value) for value in set(values)}
    return None if None in table.values() else np.array([table[value] for value in values], np.int64)


def _fit(found: Found, records: Sequence[Record], same_class: bool) -> float:
    """The sum, over the labelled boxes, of the best score among the detections that hit each."""
    found, truths = found[found.images != UNSCORED].sorted(), Truths.of(records)
    best = np.zeros(len(truths))
    for truth, guess in pairs(truths, found):
        hit = iou(truths.boxes[truth], found.boxes[guess]) >= 0.5
        if same_class:
            hit &= truths.labels[truth] == found.labels[guess]
        np.maximum.at(best, truth[hit], found.scores[guess[hit]])
    return float(best.sum())


def _unknown(path: str, key: str, values: Sequence, meaning: Callable, known: Iterable) -> UserError:
    index = next(index for index, value in enumerate(values) if meaning(value) is None)
    return UserError(f"{path}:[{index}]: {key} {values[index]!r} is not in the split, which has such as {[*known][:5]}")


def images_by_id(path: str, ids: Sequence, found: Found, records: Sequence[Record]) -> np.ndarray:
    """An id is the split's, or a file's stem. With files named 1.jpg, 2.jpg and so on, it may be either."""
    places = {record.id: place for place, record in enumerate(records)}
    stems: dict[Any, int] = {stem(record.path): place for place, record in enumerate(records)}
    numbered = {as_id(name): place for name, place in stems.items()}
    stems = stems if len(stems) == len(records) else {}

    def usual(key: Any) -> int | None:
        return stems.get(key, places.get(as_id(key)))

    by_id = _each(ids, usual)
    by_stem = _each(ids, lambda key: numbered.get(as_id(key))) if len(numbered) == len(records) else None
    if by_id is None:
        if by_stem is None:
            raise _unknown(path, "image_id", ids, usual, places)
        return by_stem
    if by_stem is None or np.array_equal(by_id, by_stem):
        return by_id
    id_fit, stem_fit = (_fit(replace(found, images=images), records, False) for images in (by_id, by_stem))
    if stem_fit > _DECISIVE * id_fit:
        warnings.warn(f"{path}: image_id is taken as the file's name, since the boxes fit only so", stacklevel=1)
        return by_stem
    if records[0].own_id or id_fit > _DECISIVE * stem_fit:
        return by_id
    raise UserError(
        f"{path}: image_id could be the image's place in the split or its file's name, which differ. "
        'Give each result a "file_name", or write the name as text, such as "7".'
    )


def _are_other_files(name: str, path: str) -> bool:
    """Whether two paths with one last part, such as train/1.jpg and val/1.jpg, are plainly for two pictures."""
    if os.path.isabs(name) and os.path.isfile(name) and os.path.getsize(name) != os.path.getsize(path):
        return True
    ours, theirs = path_parts(os.path.dirname(path)), path_parts(name)[:-1]
    shared = shared_tail(ours, theirs) + 1
    splits = {split_named(parts[-shared]) if len(parts) >= shared else None for parts in (ours, theirs)}
    return len(splits - {None}) > 1


def _files_named(path: str, names: set[str], records: Sequence[Record]) -> dict[str, list[str]]:
    """The split's files that each name may stand for: the very file, or else those whose paths end most like it."""
    files = {record.path for record in records}
    real = {os.path.realpath(file): file for file in files}
    exact = {name: [file] for name in names if (file := real.get(os.path.realpath(name))) and os.sep in name}
    if exact:  # the run was on these very files, so its other files are no copies of them
        return exact
    namesakes = defaultdict(list)
    for file in sorted(files):
        namesakes[name_key(stem(file))].append((path_parts(file), file))
    claims: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name in sorted(names):
        parts = path_parts(name) or [""]
        alike = namesakes.get(stem(parts[-1])) or namesakes.get(parts[-1], [])
        depths = {file: shared_tail(parts, own) for own, file in alike}
        deepest = max(depths.values(), default=0)
        for file in (file for file, depth in depths.items() if depth == deepest and not _are_other_files(name, file)):
            claims[file][deepest].append(name)
    matched = defaultdict(list)
    for file, by_depth in claims.items():
        name, *rivals = by_depth[max(by_depth)]
        if rivals:
            raise UserError(f"{path}: both {name} and {rivals[0]} could be the split's {file}")
        matched[name].append(file)
    return matched


def images_by_name(path: str, keys: Sequence[tuple[Any, str, Any]], records: Sequence[Record]) -> np.ndarray:
    """Each key is an image id, a file's name, and a frame if that is a video. Other images' results are unscored."""
    places = {(record.path, record.frame): place for place, record in enumerate(records)}
    videos = {record.path for record in records if record.frame is not None}
    names = {name for _, name, _ in keys}
    files = _files_named(path, names, records)
    if not files:
        raise UserError(f"{path}: none of its files, such as {min(names)}, is in the split, as {records[0].path} is")
    if others := names - files.keys():
        warnings.warn(f"{path}: {len(others)} of its files are not in the split, such as {min(others)}", stacklevel=1)

    def place_of(key: tuple[Any, str, Any]) -> int:
        image_id, name, frame = key
        candidates = files.get(name, [])
        if frame is None and videos.intersection(candidates):
            raise UserError(f'{path}: the results for the video {name} need a "frame"')
        options = [places.get((file, as_id(frame) if file in videos else None), UNSCORED) for file in candidates]
        if len(options) > 1:
            options = [place for place in options if place != UNSCORED and records[place].id == as_id(image_id)]
            if not options:
                raise UserError(f"{path}: {name} could be {candidates[0]} or {candidates[1]}. Give its folder too.")
        return options[0] if options else UNSCORED

    table = {key: place_of(key) for key in dict.fromkeys(keys)}
    return np.array([table[key] for key in keys], np.int64)


def labels_by_name(path: str, names: Sequence[str], classes: Sequence[str]) -> np.ndarray:
    distinct = list(dict.fromkeys(names))
    labels = dict(zip(distinct, match_classes(distinct, classes)))
    if others := [name for name, label in labels.items() if label is None]:
        warnings.warn(f"{path}: the data has no class {others}, only {list(classes)}; not scored", stacklevel=1)
    return np.array([UNSCORED if labels[name] is None else labels[name] for name in names], np.int64)


def labels_from_one(path: str, ids: Sequence, category_ids: dict[int, int]) -> np.ndarray:
    table = dict(enumerate(category_ids.values(), 1))
    if (labels := _each(ids, lambda key: table.get(as_id(key)))) is None:
        raise _unknown(path, "category_id", ids, lambda key: table.get(as_id(key)), table)
    warnings.warn(f"{path}: category_id is taken to count the data's classes from 1", stacklevel=1)
    return labels


def labels_by_id(
    path: str, ids: Sequence, found: Found, records: Sequence[Record], category_ids: dict[int, int], by_stem: bool
) -> np.ndarray:
    """An id is the split's. Where those count from 0, ultralytics, which names images `by_stem`, counts from 1."""
    own = _each(ids, lambda key: category_ids.get(as_id(key)))
    from_zero = list(category_ids) == list(range(len(category_ids)))
    shifted = {key + 1: label for key, label in category_ids.items()} if from_zero else {}
    from_one = _each(ids, lambda key: shifted.get(as_id(key)))
    if own is None:
        if from_one is None:
            raise _unknown(path, "category_id", ids, lambda key: category_ids.get(as_id(key)), category_ids)
        return labels_from_one(path, ids, category_ids)
    if from_one is not None:
        own_fit, shifted_fit = (_fit(replace(found, labels=labels), records, True) for labels in (own, from_one))
        if shifted_fit > _DECISIVE * own_fit:
            if by_stem:
                return labels_from_one(path, ids, category_ids)
            advice = 'If they count from 1, give each result a "category_name"'
            warnings.warn(f"{path}: its classes fit badly as ids from 0, which the data has. {advice}", stacklevel=1)
    return own
