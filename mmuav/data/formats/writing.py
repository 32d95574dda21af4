"""Writing COCO and YOLO."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from mmuav.data.pixels import read_record
from mmuav.data.records import IGNORED, Corpus, Record
from mmuav.io.drawing import jpeg
from mmuav.io.files import UniqueNames, new_folder
from mmuav.io.images import probe_image
from mmuav.structures.boxes import to_xywh
from mmuav.structures.detections import Detections


def yolo_rows(boxes: np.ndarray, labels: np.ndarray, width: int, height: int) -> str:
    centred = np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]]) / ([width, height] * 2)
    return "".join(f"{label} {x:.8f} {y:.8f} {w:.8f} {h:.8f}\n" for label, (x, y, w, h) in zip(labels, centred))


def coco_results(image_id: Any, found: Detections, category_ids: Sequence[Any]) -> list[dict]:
    """Detections of a class whose id is None are left out."""
    rows = zip(found.labels.tolist(), to_xywh(found.boxes.astype(float)).tolist(), found.scores.tolist())
    return [
        dict(image_id=image_id, category_id=category_ids[label], bbox=box, score=score)
        for label, box, score in rows
        if category_ids[label] is not None
    ]


def _copy_image(record: Record, folder: Path, names: UniqueNames) -> Path:
    source = Path(record.path)
    # Many tools ignore EXIF, so a rotated image is stored upright.
    if record.frame is None and probe_image(record.path).orientation == 1:
        return Path(shutil.copyfile(source, folder / f"{names.take(source.stem)}{source.suffix}"))
    path = folder / f"{names.take(source.stem if record.frame is None else f'{source.stem}_{record.frame:06d}')}.jpg"
    path.write_bytes(jpeg(read_record(record)))
    return path


def coco_content(records: Sequence[Record], files: Sequence[str], classes: Sequence[str]) -> dict:
    images, annotations, scenes = [], [], {}  # type: ignore[var-annotated]
    for number, (record, file) in enumerate(zip(records, files), 1):
        key = record.id if isinstance(record.id, int) else number
        scene = dict(scene=scenes.setdefault(record.scene, len(scenes))) if record.scene else {}
        images.append(dict(id=key, file_name=file, width=record.width, height=record.height, **scene))
        for box, label, crowd in zip(to_xywh(record.boxes).tolist(), record.labels.tolist(), record.crowd.tolist()):
            entry = dict(
                image_id=key, category_id=max(label, 0) + 1, bbox=box, area=box[2] * box[3], iscrowd=int(crowd)
            )
            annotations.append(
                dict(id=len(annotations) + 1, **entry, **(dict(any_class=1) if label == IGNORED else {}))
            )
    categories = [dict(id=label, name=name) for label, name in enumerate(classes, 1)]
    return dict(info={}, images=images, annotations=annotations, categories=categories)


def write_corpus(corpus: Corpus, format: str, out: Path) -> int:
    """Write a self-contained copy into the new folder `out`. Gives the number of ignored regions that YOLO lost."""
    lost = 0
    with new_folder(out) as folder:
        for split, records in corpus.splits.items():
            images, names = folder / "images" / split, UniqueNames()
            labels = folder / "annotations" if format == "coco" else folder / "labels" / split
            for path in (images, labels):
                path.mkdir(parents=True, exist_ok=True)
            files = [_copy_image(record, images, names) for record in records]
            if format == "coco":
                (labels / f"{split}.json").write_text(
                    json.dumps(coco_content(records, [file.name for file in files], corpus.classes))
                )
                continue
            for record, file in zip(records, files):
                rows = yolo_rows(record.boxes[~record.crowd], record.labels[~record.crowd], record.width, record.height)
                (labels / f"{file.stem}.txt").write_text(rows)
                lost += int(record.crowd.sum())
        if format == "yolo":
            description = {**{split: f"images/{split}" for split in corpus.splits}, "names": corpus.classes}
            (folder / "data.yaml").write_text(yaml.safe_dump(description, allow_unicode=True, sort_keys=False), "utf-8")
    return lost
