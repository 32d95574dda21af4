"""A split's detections: from a detector, or from a file of COCO results."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from mmuav.data.formats.coco import as_id
from mmuav.data.formats.text import numbers, read_json
from mmuav.data.formats.tree import stem
from mmuav.data.pixels import read_for_scoring
from mmuav.data.records import Record
from mmuav.errors import UserError
from mmuav.evaluation.tables import Found
from mmuav.structures.detections import Detections

SCORING_THRESHOLD = 0.001


def predict(detector: Callable, records: Sequence[Record], done: Callable[[], Any] = lambda: None) -> list[Detections]:
    """Each image is decoded while the one before it is being detected."""
    detections = []
    with ThreadPoolExecutor(1) as reader:
        upcoming = reader.submit(read_for_scoring, records[0])
        for following in [*records[1:], None]:
            image = upcoming.result()
            if following:
                upcoming = reader.submit(read_for_scoring, following)
            detections.append(detector(image))
            done()
    return detections


def read_results(path: str, records: Sequence[Record], category_ids: dict[int, int]) -> Found:
    """`image_id` is the split's own id, or a file's name without its suffix."""
    results = read_json(path)
    results = results.get("annotations", results) if isinstance(results, dict) else results
    places: dict[Any, int] = {record.id: place for place, record in enumerate(records)}
    stems = {stem(record.path): place for place, record in enumerate(records)}
    places = {**stems, **places} if len(stems) == len(records) else places
    try:
        images = [places.get(key := entry["image_id"], places.get(as_id(key))) for entry in results]
        labels = [category_ids.get(as_id(entry["category_id"])) for entry in results]
        values = [[*entry["bbox"], entry["score"]] for entry in results]
        table = np.array(values, np.float64).reshape(len(values), 5)
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path}: expected a list of {{image_id, category_id, bbox: [x, y, w, h], score}}") from error
    for key, mapped, known in (
        ("image_id", images, [r.id for r in records[:5]]),
        ("category_id", labels, [*category_ids]),
    ):
        if None in mapped:
            index = mapped.index(None)
            raise UserError(
                f"{path}:[{index}]: {key} {results[index][key]!r} is not in the split, which has such as {known}"
            )
    for index in np.flatnonzero(~np.isfinite(table).all(1))[:1]:
        numbers(values[index], path, f"[{index}]")
    boxes = np.hstack([table[:, :2], table[:, :2] + table[:, 2:4]])
    found = Found(np.array(images, np.int64), boxes, np.array(labels, np.int64), table[:, 4])
    return found[found.labels >= 0].sorted()  # a class map may have dropped some
