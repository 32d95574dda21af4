"""A split's detections: from a detector, or from a file of COCO results."""

import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from mmuav.data.formats.coco import as_id
from mmuav.data.formats.text import numbers, read_json, read_text
from mmuav.data.formats.tree import stem
from mmuav.data.pixels import read_for_scoring, read_past
from mmuav.data.records import Record
from mmuav.errors import UserError
from mmuav.evaluation import result_keys as keys
from mmuav.evaluation.tables import Found
from mmuav.structures.detections import Detections

SCORING_THRESHOLD = 0.001


def predict(detector: Any, records: Sequence[Record], done: Callable[[], Any] = lambda: None) -> list[Detections]:
    """Each image is decoded while the one before it is being detected."""

    def read(record: Record) -> tuple[list[np.ndarray | None], np.ndarray]:
        return read_past(record, detector.motion_gaps), read_for_scoring(record)

    detections = []
    with ThreadPoolExecutor(1) as reader:
        upcoming = reader.submit(read, records[0])
        for following in [*records[1:], None]:
            past, image = upcoming.result()
            if following:
                upcoming = reader.submit(read, following)
            detections.append(detector(image, past))
            done()
    return detections


def image_name(record: Record) -> dict[str, Any]:
    """The keys of a result that say which image it is for, whatever a reader takes `image_id` to mean."""
    frame = {} if record.frame is None else dict(frame=record.frame)
    return dict(file_name=os.path.basename(record.path), **frame)


def _listed_images(path: str) -> dict[Any, tuple[str, Any]]:
    """The source and frame of each id, from the file that `mmuav detect` writes beside its results."""
    listing = os.path.splitext(path)[0] + "_images.jsonl"
    if not os.path.isfile(listing):
        return {}
    lines = read_text(listing).splitlines()
    try:
        rows = [json.loads(line) for line in lines if line.strip()]
        return {as_id(row["id"]): (str(row["source"]), row.get("frame")) for row in rows}
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"{listing}: expected a line of {{id, source, frame}} for each image") from error


def _column(path: str, results: list[dict], key: str) -> list[str]:
    """The text under a key that either all results have, or none."""
    values = [entry.get(key) for entry in results]
    texts = [str(value) for value in values if value is not None and value != ""]
    if texts and len(texts) < len(values):
        index = next(index for index, value in enumerate(values) if value in (None, ""))
        raise UserError(f"{path}:[{index}]: has no {key}, as other results do")
    return texts


def _images(path: str, results: list[dict], found: Found, records: Sequence[Record]) -> np.ndarray:
    ids = [entry.get("image_id") for entry in results]
    if names := _column(path, results, "file_name"):
        return keys.images_by_name(path, [*zip(ids, names, (entry.get("frame") for entry in results))], records)
    if listed := _listed_images(path):
        if unlisted := set(map(as_id, ids)) - listed.keys():
            raise UserError(f"{path}: image_id {unlisted.pop()!r} is not in the list of images beside it")
        return keys.images_by_name(path, [(None, *listed[as_id(key)]) for key in ids], records)
    return keys.images_by_id(path, ids, found, records)


def _labels(
    path: str, results: list[dict], found: Found, records: Sequence[Record], category_ids: dict[int, int]
) -> np.ndarray:
    ids = [entry.get("category_id") for entry in results]
    if _listed_images(path):
        return keys.labels_from_one(path, ids, category_ids)
    places = dict(zip((entry.get("image_id") for entry in results), found.images.tolist()))
    by_stem = all(as_id(key) == as_id(stem(records[at].path)) for key, at in places.items() if at != keys.UNSCORED)
    return keys.labels_by_id(path, ids, found, records, category_ids, by_stem)


def read_results(
    path: str, records: Sequence[Record], category_ids: dict[int, int], classes: Sequence[str] = ()
) -> Found:
    """COCO results, with the labels of `classes`. A result's `file_name` and `category_name` outrank its ids."""
    results = read_json(path)
    results = results.get("annotations", [None]) if isinstance(results, dict) else results
    malformed = UserError(f"{path}: expected a list of {{image_id, category_id, bbox: [x, y, w, h], score}}")
    try:
        values = [[*entry["bbox"], entry["score"]] for entry in results]
        table = np.array(values, np.float64).reshape(len(values), 5)
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise malformed from error
    for index in np.flatnonzero(~np.isfinite(table).all(1))[:1]:
        numbers(values[index], path, f"[{index}]")
    unknown = np.full(len(table), keys.UNSCORED)
    found = Found(unknown, np.hstack([table[:, :2], table[:, :2] + table[:, 2:4]]), unknown, table[:, 4])
    if not results:
        return found
    try:
        found.images = _images(path, results, found, records)
        if classes and (names := _column(path, results, "category_name")):
            found.labels = keys.labels_by_name(path, names, classes)
        else:
            found.labels = _labels(path, results, found, records, category_ids)
    except TypeError as error:  # an id that is a list or a map
        raise malformed from error
    return found[(found.images >= 0) & (found.labels >= 0)].sorted()  # a class map may have dropped some too
