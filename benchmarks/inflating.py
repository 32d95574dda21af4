"""A YOLO dataset of any size, made of links to copies of another's images."""

import itertools
import os
import shutil
from pathlib import Path

import yaml

from mmuav.data.formats.writing import yolo_rows
from mmuav.data.reading import read_corpus
from mmuav.data.records import spread

ORIGINALS = 500


def inflate(data: str, root: Path, **counts: int) -> list[str]:
    """`counts` are the images of each split. Gives the classes."""
    corpus = read_corpus(data)
    for split, count in counts.items():
        images, labels = root / "images" / split, root / "labels" / split
        images.mkdir(parents=True)
        labels.mkdir(parents=True)
        records = spread(corpus.splits[split], min(count, ORIGINALS))
        rows = [yolo_rows(record.boxes, record.labels, record.width, record.height) for record in records]
        for number, original in zip(range(count), itertools.cycle(range(len(records)))):
            source = Path(records[original].path)
            first, image = (images / f"{name}{source.suffix}" for name in (original, number))
            if first == image:  # DATA may be on another disk, which a link cannot reach
                shutil.copyfile(source, image)
            else:
                os.link(first, image)
            (labels / f"{number}.txt").write_text(rows[original])
    folders = {split: f"images/{split}" for split in counts}
    (root / "data.yaml").write_text(yaml.safe_dump(dict(folders, names=list(corpus.classes))))
    return corpus.classes
