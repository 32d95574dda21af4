"""Cut the bundled sample dataset from the Halmstad videos, labelled in Drone-vs-Bird text, and tighten its boxes."""

import argparse
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import yaml
from bundled_data import tighten

from mmuav.data.formats.writing import yolo_rows
from mmuav.data.pixels import read_record
from mmuav.data.reading import read_corpus

FRAMES_PER_CLIP = dict(train=2, val=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    corpus = read_corpus(args.data)
    for split, count in FRAMES_PER_CLIP.items():
        clips = defaultdict(list)
        for record in corpus.splits[split]:
            if len(record.labels):
                clips[record.path].append(record)
        for kind in ("images", "labels"):
            (args.out / kind / split).mkdir(parents=True)
        for records in clips.values():
            for place in (np.arange(count) + 0.5) / count:
                record = records[int(place * len(records))]
                name = f"{Path(record.path).stem}_{record.frame:03d}"
                quality = [cv2.IMWRITE_JPEG_QUALITY, 70, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
                image = read_record(record)
                cv2.imwrite(str(args.out / "images" / split / f"{name}.jpg"), image, quality)
                boxes = np.array([tighten(image, box) for box in record.boxes])
                rows = yolo_rows(boxes, record.labels, record.width, record.height)
                (args.out / "labels" / split / f"{name}.txt").write_text(rows)
    description = dict(train="images/train", val="images/val", names=corpus.classes)
    (args.out / "data.yaml").write_text(yaml.safe_dump(description, sort_keys=False))


if __name__ == "__main__":
    main()
