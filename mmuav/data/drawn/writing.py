"""A folder of photos in, a dataset of drawn scenes out."""

import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import yaml

from mmuav.data.drawn.figures import CLASSES
from mmuav.data.drawn.scenes import PIXELS_PER_OBJECT, draw_scene
from mmuav.data.formats.writing import yolo_rows
from mmuav.errors import UserError
from mmuav.interrupts import Interrupted, deferred_signals, obey_only_the_parent
from mmuav.io.drawing import jpeg
from mmuav.io.files import new_folder
from mmuav.io.images import IMAGE_SUFFIXES, probe_image, read_image
from mmuav.structures.framing import Framing

MIN_SIDE, MAX_SIDE = 64, 1920
_SHRINK = Framing(MAX_SIDE, 1.0)
_DEFAULT_OBJECTS = 15_000
_VAL_SHARE = 0.1
_SCENES_PER_JOB = 16  # from one decoding of a photo


def find_photos(backgrounds: Sequence[Path]) -> dict[Path, tuple[int, int]]:
    """The usable pictures among those files and under those folders, and their sizes once shrunk. Warns of the rest."""
    photos = {}
    for place in backgrounds:
        if not place.exists():
            raise UserError(f"{place}: no such folder or picture")
        for path in sorted(place.rglob("[!.]*")) if place.is_dir() else [place]:
            if path.suffix.lower() not in IMAGE_SUFFIXES:
                continue
            try:
                header = probe_image(str(path))
                size = _SHRINK.scaled_size(header.width, header.height)
                if min(size) < MIN_SIDE:
                    raise UserError(f"{path}: {header.width}x{header.height} is too small or narrow to draw on")
            except UserError as error:
                warnings.warn(f"Skipped {error}", stacklevel=1)
            else:
                photos[path] = size
    if not photos:
        places = ", ".join(map(str, backgrounds))
        raise UserError(f"{places}: no usable picture. Looked for {', '.join(sorted(IMAGE_SUFFIXES))}")
    return photos


def write_example(folder: Path, name: str, image: np.ndarray, boxes: np.ndarray, labels: np.ndarray) -> None:
    """`name` is the split and the file's stem, such as train/000001."""
    (folder / "images" / f"{name}.jpg").write_bytes(jpeg(image))
    (folder / "labels" / f"{name}.txt").write_text(yolo_rows(boxes, labels, image.shape[1], image.shape[0]))


def start_dataset(folder: Path) -> None:
    description = dict(train="images/train", val="images/val", names=CLASSES)
    for part in ("images/train", "images/val", "labels/train", "labels/val"):
        (folder / part).mkdir(parents=True)
    (folder / "data.yaml").write_text(yaml.safe_dump(description, sort_keys=False))


def _jobs(photos: list[Path], count: int) -> Iterator[tuple[Path, str, range]]:
    """A photo, its split, and the numbers of some scenes to draw on it."""
    photos = [photos[index] for index in np.random.default_rng(0).permutation(len(photos))]
    val_photos = max(round(_VAL_SHARE * len(photos)), 1)
    val_scenes = max(round(_VAL_SHARE * count), 1)
    for split, pictures, numbers in (
        ("train", photos[val_photos:] or photos, range(val_scenes, count)),
        ("val", photos[:val_photos], range(val_scenes)),
    ):
        for index, photo in enumerate(pictures):
            own = numbers[index :: len(pictures)]
            for start in range(0, len(own), _SCENES_PER_JOB):
                yield photo, split, own[start : start + _SCENES_PER_JOB]


def _start_worker() -> None:
    cv2.setNumThreads(1)
    obey_only_the_parent()  # the parent ends the pool


def _draw_on(path: Path, split: str, numbers: range, folder: Path, size: tuple[int, int] | None, seed: int) -> int:
    photo, objects = _SHRINK.scale(read_image(str(path))), 0
    for number in numbers:
        scene = draw_scene(photo, np.random.default_rng([seed, number]), size)
        write_example(folder, f"{split}/{number:06d}", *scene)
        objects += len(scene.labels)
    return objects


def draw_dataset(
    backgrounds: Sequence[Path], out: Path, count: int | None = None, size: tuple[int, int] | None = None, seed: int = 0
) -> tuple[int, int]:
    """Write `count` scenes as a YOLO dataset in the new folder `out`. Gives the numbers of scenes and objects.

    A tenth are for validation, on photos that training does not have, unless there is only one.
    """
    if count is not None and count < 2:
        raise UserError(f"The count must be 2 or more, for training and validation, not {count}")
    if seed < 0:
        raise UserError(f"The seed must be 0 or more, not {seed}")
    if size and not MIN_SIDE <= min(size) <= max(size) <= MAX_SIDE:
        raise UserError(f"A scene's sides must be from {MIN_SIDE} to {MAX_SIDE} pixels, not {size[0]}x{size[1]}")
    with deferred_signals() as received, new_folder(out) as folder:
        photos, objects = find_photos(backgrounds), 0
        pixels = np.prod([size] if size else list(photos.values()), axis=1).mean()
        count = count or round(_DEFAULT_OBJECTS * PIXELS_PER_OBJECT / pixels)
        start_dataset(folder)
        pool = ProcessPoolExecutor(initializer=_start_worker)
        try:
            for job in [pool.submit(_draw_on, *job, folder, size, seed) for job in _jobs(list(photos), count)]:
                if received:
                    raise Interrupted(received[0])
                objects += job.result()
        finally:
            pool.shutdown(cancel_futures=True)
    return count, objects
