"""YOLO text, as ultralytics, Darknet, Roboflow and labelling tools lay it out."""

import bisect
import functools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from mmuav.data.formats import yolo_description as description
from mmuav.data.formats.builder import Builder, Label
from mmuav.data.formats.split_lists import SplitLists
from mmuav.data.formats.yolo_files import find_label_files, find_name_files, read_names, surroundings
from mmuav.data.formats.yolo_rows import RowReader, looks_like_yolo
from mmuav.errors import UserError
from mmuav.io.images import IMAGE_SUFFIXES

FORMAT = "yolo"
LOOKS_FOR = "YOLO: a data.yaml, or text files named as the images, or `images` and `labels` folders"
_CBD_CLASSES = ["UAV", "Bird"]


def read(builder: Builder, last_resort: bool = False) -> bool:
    """Unless it is the `last_resort`, only labels that class names or a `labels` folder show to be YOLO are read."""
    described = description.find_description(builder.tree)
    names = description.class_names(*described) if described else []
    entries = description.split_entries(described[1]) if described else {}
    listed = _described_images(builder, *described, entries) if described and any(entries.values()) else None
    images = builder.tree.files(IMAGE_SUFFIXES) if listed is None else [image for _, image in listed]
    name_files = [] if described else find_name_files(builder.tree)
    labels_folders = _labels_folders(builder)
    declared = bool(described or name_files or labels_folders)
    if not (declared or last_resort):
        return False
    if label_files := find_label_files(builder, images):
        recognised = declared or any(map(looks_like_yolo, label_files.values()))
    else:  # backgrounds alone, unless the labels are masks
        negatives = images and labels_folders and not any(image.startswith(labels_folders) for image in images)
        recognised = last_resort and bool(described or negatives)
    if not recognised:
        return False
    if listed is None:
        lists = SplitLists(builder)
        listed = [(split, image) for image in images for split in lists.of(image, builder.tree.split_of(image))]
    if not (names or name_files) and "train_data_complex" in images[0]:
        names = _CBD_CLASSES
    classes = _Classes(builder, names, name_files)
    reader = RowReader(description.keypoint_values(*described) if described else 0)
    for split, image in listed:
        if builder.wants(image):
            path = label_files.get(image)
            _add(builder, split, image, path, list(classes.apply(reader.read(path), path)) if path else [])
    reader.refuse_undeclared_poses()
    if classes.numbered and builder.corpus.classes:
        detail = "no data.yaml or classes.txt, so classes are named by their ids"
        builder.report("unnamed classes", builder.tree.root, detail)
    return True


def _labels_folders(builder: Builder) -> tuple[str, ...]:
    folders = builder.tree.folders - {builder.tree.root}
    return tuple(folder + os.sep for folder in folders if os.path.basename(folder).lower() == "labels")


def _add(builder: Builder, split: str, image: str, label_file: str | None, labels: list[Label]) -> None:
    if label_file:
        builder.accounted.add(label_file)
    if header := builder.header(image, image, len(labels)):
        width, height = header[:2]
        scaled = [Label(n, k, x1 * width, y1 * height, x2 * width, y2 * height) for n, k, x1, y1, x2, y2, _ in labels]
        builder.add(split, image, header, label_file, scaled)


class _Classes:
    """From a file's class ids to the dataset's labels. LabelImg saves a list in each folder, in any order."""

    def __init__(self, builder: Builder, names: list[str], name_files: list[str]) -> None:
        self._builder = builder
        self._by_folder = {os.path.dirname(path): path for path in reversed(name_files)}
        self._names = names or (read_names(name_files[0]) if name_files else [])
        self._labels = functools.cache(self._labels_in)
        self.numbered = not self._names
        builder.name_classes(self._names)
        builder.accounted.update(name_files)

    def _labels_in(self, folder: str) -> list[int]:
        for place in map(str, (folder, *Path(folder).parents)):
            path = self._by_folder.get(place)
            if path and (names := read_names(path)) and names != self._names:
                return [self._builder.label_named(name, path) for name in names]
            if path:
                break
        return list(range(len(self._names)))

    def apply(self, labels: Iterable[Label], path: str) -> Iterator[Label]:
        table, classes = self._labels(path.rpartition(os.sep)[0]), self._builder.corpus.classes
        for label in labels:
            key = label.label
            if key < len(table):
                yield label if table[key] == key else label._replace(label=table[key])
            elif self.numbered and key < description.MAX_CLASSES:
                if key >= len(classes):
                    self._builder.name_classes(map(str, range(len(classes), key + 1)))
                yield label
            else:
                names = [classes[known] for known in table]
                raise UserError(
                    f"{path}:{label.line}: class id {key} is past the dataset's {len(names)} classes {names}"
                )


def _described_images(
    builder: Builder, path: str, content: dict, entries: dict[str, list[str]]
) -> list[tuple[str, str]]:
    """Each image of each split. The builder's tree becomes the files around them."""
    folder = Path(path).parent
    places: list[tuple[str, str, bool]] = []  # the split, a path, and whether it is a folder
    for split, entry in ((split, entry) for split, values in entries.items() for entry in values):
        place = description.locate(entry, folder, str(content.get("path", "")))
        if place is None and split == "val":
            place = description.locate(entry.replace("val", "valid").replace("validid", "val"), folder)
        if place is None:
            builder.report("missing split", path, f"`{split}` names {entry}, which is not there")
        elif place.is_dir():
            places.append((split, str(place), True))
        else:
            builder.accounted.add(str(place))
            for line, image in description.listed_images(place, folder):
                if image is None:
                    builder.report("missing image", f"{place}:{line}", "the listed image is not there")
                else:
                    places.append((split, str(image), False))
    builder.tree = surroundings(builder.tree, {path if whole else os.path.dirname(path) for _, path, whole in places})
    images = builder.tree.files(IMAGE_SUFFIXES)

    def within(folder: str) -> list[str]:
        return images[bisect.bisect(images, folder + os.sep) : bisect.bisect(images, folder + chr(ord(os.sep) + 1))]

    listed = [(split, image) for split, place, whole in places for image in (within(place) if whole else [place])]
    return list(dict.fromkeys(listed))
