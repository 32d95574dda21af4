"""COCO AP of seeded random detections, ours beside pycocotools', from data already in memory."""

import argparse
import contextlib
import io
import time

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mmuav.data.formats.writing import coco_content
from mmuav.data.records import Record
from mmuav.evaluation.scoring import Scores
from mmuav.evaluation.tables import Found
from mmuav.structures.boxes import to_xywh
from mmuav.structures.detections import Detections

CLASSES = ["drone", "bird", "airplane"]


def scenes(count: int) -> tuple[list[Record], Found]:
    """Up to 8 objects and 50 detections an image."""
    rng, records, detections = np.random.default_rng(0), [], []
    for number in range(count):
        objects = rng.integers(1, 9)
        corners, labels = rng.uniform(0, 600, (objects, 2)), rng.integers(3, size=objects)
        boxes = np.hstack([corners, corners + rng.uniform(6, 60, (objects, 2))])
        records.append(Record("", 700, 700, boxes, labels, np.zeros(objects, bool), id=number))
        rows, error = rng.integers(objects, size=50), rng.exponential(8, 50)
        guesses = boxes[rows] + np.tile(rng.normal(size=(50, 2)) * error[:, None], 2)
        detections.append(Detections(guesses, rng.random(50) / (1 + error), labels[rows]))
    return records, Found.of(detections)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=5000)
    records, found = scenes(parser.parse_args().images)
    reference = COCO()
    reference.dataset = coco_content(records, [""] * len(records), CLASSES)
    began = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        reference.createIndex()
        results = reference.loadRes(
            np.column_stack([found.images, to_xywh(found.boxes), found.scores, found.labels + 1])
        )
        oracle = COCOeval(reference, results, "bbox")
        oracle.evaluate(), oracle.accumulate(), oracle.summarize()
    print(f"pycocotools:         {time.perf_counter() - began:6.2f} s, AP {oracle.stats[0]:.8f}")
    for name, method in (("mmuav, as training:", Scores.headline), ("mmuav, every figure:", Scores.metrics)):
        began = time.perf_counter()
        value = method(Scores(records, CLASSES, found, CLASSES))["mAP"]
        print(f"{name:20} {time.perf_counter() - began:6.2f} s, AP {value:.8f}")


if __name__ == "__main__":
    main()
