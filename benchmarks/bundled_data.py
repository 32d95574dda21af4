"""Prepare the bundled model's training data. See docs/model-card.md.

`clips` tightens the labels of the Drone Detection Dataset, whose boxes are two to four times the object. Those written
here are model-labelled: shrunk to what stands out from the sky. `backdrops` makes empty scenes to draw on.
"""

import argparse
import functools
import itertools
import shutil
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from mmuav.data.drawn.scenes import Scene, draw_backdrop, draw_scene
from mmuav.data.drawn.writing import find_photos, start_dataset, write_example
from mmuav.data.pixels import read_record
from mmuav.data.reading import read_corpus
from mmuav.io.files import new_folder
from mmuav.io.images import read_image

FRAME_STRIDE = 10
VAL_EVERY = 25  # of the training clips. The dataset's own validation clips stay unseen
SIZE = (960, 384)
VAL_SCENES = 40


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


def write_clips(clips: Path, folder: Path) -> None:
    """In Drone-vs-Bird text, as they came."""
    corpus = read_corpus(clips, frame_stride=FRAME_STRIDE)
    for number, (path, records) in enumerate(itertools.groupby(corpus.splits["train"], lambda record: record.path)):
        rows = []
        for record in records:
            image = read_record(record)
            fields = [record.frame, len(record.boxes)]
            for box, label in zip(record.boxes, record.labels):
                left, top, right, bottom = tighten(image, box)
                fields += [*(f"{x:.1f}" for x in (left, top, right - left, bottom - top)), corpus.classes[label]]
            rows.append(" ".join(map(str, fields)) + "\n")
        split = folder / ("train" if number % VAL_EVERY else "val")
        split.mkdir(exist_ok=True)
        shutil.copyfile(path, split / Path(path).name)
        (split / f"{Path(path).stem}.txt").write_text("".join(rows))


def write_backdrops(folder: Path, count: int, photos: list[Path], first: int) -> None:
    """Those on one photo. Only the validation scenes have objects, as training draws its own."""
    cv2.setNumThreads(1)
    photo = read_image(str(photos[first]))
    is_thermal = np.ptp(photo, axis=2).mean() < 1
    for number in range(first, count + VAL_SCENES, len(photos)):
        rng = np.random.default_rng(number)
        if number < count:
            scene = Scene(draw_backdrop(photo, rng, *SIZE), np.zeros((0, 4)), np.zeros(0, np.int64))
        else:
            scene = draw_scene(photo, rng, SIZE)
        if is_thermal:
            scene.image[:] = scene.image[:, :, :1]  # in blue, lamps are faintest
        write_example(folder, f"{'train' if number < count else 'val'}/{number:06d}", *scene)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["clips", "backdrops"])
    parser.add_argument("sources", type=Path, nargs="+", help="one dataset of clips, or folders of photos")
    parser.add_argument("--count", type=int, default=8000, help="of backdrops")
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    with new_folder(args.out) as folder:
        if args.what == "clips":
            return write_clips(args.sources[0], folder)
        start_dataset(folder)
        photos = list(find_photos(args.sources))
        with ProcessPoolExecutor() as pool:
            list(pool.map(functools.partial(write_backdrops, folder, args.count, photos), range(len(photos))))


if __name__ == "__main__":
    main()
