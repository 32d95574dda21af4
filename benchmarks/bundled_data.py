"""Prepare the bundled model's real data: tight boxes for the Halmstad clips, and backgrounds to draw on.

The clips' boxes are two to four times the object. Those written here are model-labelled: shrunk to what stands out
from the sky. Most of a frame is sky, so only a chip around each object is kept, and a few whole frames.
"""

import argparse
import itertools
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from mmuav.data.drawn.scenery import sky
from mmuav.data.drawn.scenes import CLASSES, Scene
from mmuav.data.drawn.writing import start_dataset, write_example
from mmuav.data.pixels import read_record
from mmuav.data.reading import read_corpus
from mmuav.data.records import Corpus
from mmuav.io.files import new_folder
from mmuav.io.images import read_image
from mmuav.structures.boxes import covered

CHIP, COLUMNS, ROWS = 128, 5, 4
WHOLE_EVERY = 20  # of the frames that are read
PANORAMAS = ("garching/garching-gl?", "guereins/guereins?", "hurricane/hurricane?", "trees/trees_512")


def tighten(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The extent of what departs from a plane fitted around `box`, or `box` itself where that is not plain sky."""
    left, top = np.maximum(box[:2].astype(int) - 3, 0)
    patch = image[top : int(box[3]) + 3, left : int(box[2]) + 3].astype(np.float32)
    basis = np.dstack([*np.indices(patch.shape[:2]), np.ones(patch.shape[:2])])
    ring = np.ones(patch.shape[:2], bool)
    ring[2:-2, 2:-2] = False
    difference = np.abs((patch - basis @ np.linalg.lstsq(basis[ring], patch[ring])[0]).mean(2))
    contrast, roughness = difference[~ring].max(initial=0), np.percentile(difference[ring], 95)
    if contrast <= 3 * roughness:
        return box
    mask = (difference > max(0.22 * contrast, 1.7 * roughness)) & ~ring
    pieces = cv2.connectedComponents(cv2.dilate(mask.astype(np.uint8), np.ones((5, 5), np.uint8)))[1]
    x, y, width, height = cv2.boundingRect(
        (mask & (pieces == pieces.flat[(difference * ~ring).argmax()])).astype(np.uint8)
    )
    half = np.maximum([width + 1, height + 1], 5) / 2
    centre = np.array([left + x + width / 2, top + y + height / 2])
    return np.concatenate([centre - half, centre + half]).clip(0, image.shape[1::-1] * 2)


def tight_frames(corpus: Corpus, split: str) -> Iterator[Scene]:
    labels = np.array([CLASSES.index(name) for name in corpus.classes])
    for record in corpus.splits[split]:
        image = read_record(record)
        yield Scene(image, np.reshape([tighten(image, box) for box in record.boxes], (-1, 4)), labels[record.labels])


def chip_of(frame: Scene, rng: np.random.Generator) -> Scene:
    """A square around one of the frame's objects, shrunk if the object is large."""
    box = frame.boxes[rng.integers(len(frame.boxes))]
    side = int(np.clip(1.6 * (box[2:] - box[:2]).max(), CHIP, min(frame.image.shape[:2])))
    x, y = np.clip((box[:2] + box[2:] - side) / 2, 0, np.array(frame.image.shape[1::-1]) - side).astype(int)
    boxes = (frame.boxes - (x, y, x, y)) * CHIP / side
    inside = covered(boxes, np.array([0, 0, CHIP, CHIP])) > 0.5
    image = cv2.resize(frame.image[y : y + side, x : x + side], (CHIP, CHIP), interpolation=cv2.INTER_AREA)
    return Scene(image, boxes[inside].clip(0, CHIP), frame.labels[inside])


def sheet_of(chips: tuple[Scene, ...]) -> Scene:
    image, boxes = np.zeros((ROWS * CHIP, COLUMNS * CHIP, 3), np.uint8), []
    for chip, (y, x) in zip(chips, CHIP * np.array(list(np.ndindex(ROWS, COLUMNS)))):
        image[y : y + CHIP, x : x + CHIP] = chip.image
        boxes.append(chip.boxes + (x, y, x, y))
    return Scene(image, np.concatenate(boxes), np.concatenate([chip.labels for chip in chips]))


def write_clips(clips: Path, folder: Path, rng: np.random.Generator) -> None:
    corpus, chips = read_corpus(clips, frame_stride=3), []
    start_dataset(folder)
    for split in ("train", "val"):
        for number, frame in enumerate(tight_frames(corpus, split)):
            if number % WHOLE_EVERY == 0:
                write_example(folder, f"{split}/frame{number:06d}", *frame)
            elif split == "train" and len(frame.boxes):
                chips.append(chip_of(frame, rng))
    for number, group in enumerate(itertools.batched(chips, ROWS * COLUMNS, strict=False)):
        write_example(folder, f"train/chips{number:06d}", *sheet_of(group))


def write_backgrounds(photos: Path, landscapes: Path, folder: Path, rng: np.random.Generator) -> None:
    """Flying Objects' training pictures that show only balloons, and panoramas before a drawn sky."""
    folder.mkdir()
    corpus = read_corpus(photos)
    for number, record in enumerate(corpus.splits["train"]):
        if {corpus.classes[label] for label in record.labels} == {"hot air ballon"} and number % 2:
            cv2.imwrite(str(folder / f"balloons{number}.png"), read_record(record))
    for path in sorted(path for pattern in PANORAMAS for path in landscapes.glob(f"{pattern}.png")):
        land = read_image(str(path), cv2.IMREAD_UNCHANGED)
        if land.shape[2] == 4 and land[:, :, 3].min() == 0:
            cover = land[:, :, 3].astype(np.float32) / 255
            image = cv2.blendLinear(land[:, :, :3].copy(), sky(rng, *land.shape[1::-1]), cover, 1 - cover)
            cv2.imwrite(str(folder / path.name), image)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, help="the Drone Detection Dataset")
    parser.add_argument("photos", type=Path, help="Flying Objects")
    parser.add_argument("landscapes", type=Path, help="Stellarium's landscapes folder")
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    with new_folder(args.out) as folder:
        write_backgrounds(args.photos, args.landscapes, folder / "backgrounds", np.random.default_rng(0))
        write_clips(args.clips, folder / "clips", np.random.default_rng(0))


if __name__ == "__main__":
    main()
