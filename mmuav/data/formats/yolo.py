"""YOLO text: `class cx cy w h`, or a polygon, as fractions of the image."""

import os
from collections.abc import Iterator
from pathlib import Path

from mmuav.data.formats import yolo_description as description
from mmuav.data.formats.builder import Builder, Label
from mmuav.data.formats.text import numbers, read_text, rows, whole
from mmuav.data.formats.tree import Tree, stem
from mmuav.data.records import Corpus
from mmuav.errors import UserError
from mmuav.io.images import IMAGE_SUFFIXES

LOOKS_FOR = "YOLO: a data.yaml or classes.txt with images, or `images` and `labels` folders"
_NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
_CBD_CLASSES = ["UAV", "Bird"]


def _undescribed(tree: Tree) -> list[str] | None:
    """The class names of a dataset with no yaml, none if they are not known, or None if it is not YOLO."""
    texts, images = tree.files((".txt", ".names", ".labels")), tree.files(IMAGE_SUFFIXES)
    name_file = next((path for path in texts if os.path.basename(path).lower() in _NAME_FILES), None)
    in_labels = any("labels" in path[len(tree.root) :].lower().split(os.sep) for path in texts)
    if not (images and (in_labels or (name_file and {*map(stem, images)} & {*map(stem, texts)}))):
        return None
    if name_file:
        return [line.strip() for line in read_text(name_file).splitlines() if line.strip()]
    return _CBD_CLASSES if "train_data_complex" in images[0] else []


def read(tree: Tree, frame_stride: int | None) -> Corpus | None:
    described = description.find_description(tree)
    names = description.class_names(*described) if described else _undescribed(tree)
    if names is None:
        return None
    builder = Builder("yolo", classes=names)
    entries = description.split_entries(described[1]) if described else {}
    if described and any(entries.values()):
        listed = _described_images(builder, *described, entries)
    else:
        listed = ((tree.split_of(image), image) for image in tree.files(IMAGE_SUFFIXES))
    finder = _LabelFinder()
    for split, image in listed:
        label_file = finder.find(image)
        labels = list(_parse(label_file, builder, bool(names))) if label_file else []
        if header := builder.header(image, image, len(labels)):
            width, height = header[:2]
            scaled = [Label(n, k, x1 * width, y1 * height, x2 * width, y2 * height) for n, k, x1, y1, x2, y2 in labels]
            builder.add(split, image, header, label_file or image, scaled)
    for path in finder.orphans:
        builder.report("missing image", path, "no image found; its labels are left out")
    if not names:
        builder.report("unnamed classes", tree.root, "no data.yaml or classes.txt, so classes are named by their ids")
    builder.corpus.category_ids = {s: {k: k for k in range(len(builder.corpus.classes))} for s in builder.corpus.splits}
    return builder.corpus if described is None or finder.used or not tree.files((".json", ".xml")) else None


def _described_images(
    builder: Builder, path: str, content: dict, entries: dict[str, list[str]]
) -> Iterator[tuple[str, str]]:
    folder = Path(path).parent
    for split, entry in ((split, entry) for split, values in entries.items() for entry in values):
        place = description.locate(entry, folder, str(content.get("path", "")))
        if place is None and split == "val":
            place = description.locate(entry.replace("val", "valid").replace("validid", "val"), folder)
        if place is None:
            builder.report("missing split", path, f"`{split}` names {entry}, which is not there")
        elif place.is_dir():
            yield from ((split, image) for image in Tree(place).files(IMAGE_SUFFIXES))
        else:
            for line, image in description.listed_images(place, folder):
                if image is None:
                    builder.report("missing image", f"{place}:{line}", "the listed image is not there")
                else:
                    yield split, str(image)


class _LabelFinder:
    """An image's labels are in the matching `labels` folder, or beside it. Each folder is listed once."""

    def __init__(self) -> None:
        self._by_folder: dict[str, dict[str, str]] = {}
        self.orphans: list[str] = []  # label files whose image does not exist
        self.used = False

    def find(self, image: str) -> str | None:
        folder, _, name = image.rpartition(os.sep)
        if folder not in self._by_folder:
            self._by_folder[folder] = self._list(Path(folder))
        path = self._by_folder[folder].get(name.rpartition(".")[0].casefold())
        self.used |= path is not None
        return path

    def _list(self, folder: Path) -> dict[str, str]:
        beside, apart = (
            {
                entry.name[:-4].casefold(): entry.path
                for place in places
                for entry in os.scandir(place)
                if entry.name.lower().endswith(".txt") and not entry.name.startswith((".", "~$"))
            }
            for places in ([folder], self._label_folders(folder))
        )
        known = {"classes", "labels", "readme", *(name.rpartition(".")[0].casefold() for name in os.listdir(folder))}
        self.orphans += sorted(path for name, path in apart.items() if name not in known)
        return beside | apart

    @staticmethod
    def _label_folders(folder: Path) -> list[Path]:
        for images in (folder, *folder.parents):
            if images.name.lower() in ("images", "jpegimages"):
                siblings = [path for path in images.parent.iterdir() if path.name.lower() == "labels"]
                return [path for sibling in siblings if (path := sibling / folder.relative_to(images)).is_dir()]
        return []


def _parse(path: str, builder: Builder, named: bool) -> Iterator[tuple[int, int, float, float, float, float]]:
    classes = builder.corpus.classes
    for line, fields in rows(path):
        first, *values = numbers(fields, path, line)
        label = whole(first, "the class id", path, line)
        if label >= (len(classes) if named else description.MAX_CLASSES):
            raise UserError(f"{path}:{line}: class id {label} is past the dataset's {len(classes)} classes {classes}")
        while label >= len(classes):
            classes.append(str(len(classes)))
        if len(values) != 4 and (len(values) < 6 or len(values) % 2):
            raise UserError(f"{path}:{line}: expected `class cx cy w h` or a polygon, found {len(fields)} fields")
        if max(values) > 2:
            raise UserError(f"{path}:{line}: coordinates must be fractions of the image, not pixels or percentages")
        if len(values) == 4:
            x, y, width, height = values
            yield line, label, x - width / 2, y - height / 2, x + width / 2, y + height / 2
        else:
            yield line, label, min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
