"""Where a YOLO dataset keeps each image's label file, and its class names."""

import functools
import os
import re
from collections.abc import Iterable
from pathlib import Path

from mmuav.data.formats.builder import Builder
from mmuav.data.formats.darknet import darknet_settings
from mmuav.data.formats.pairing import pair_by_name
from mmuav.data.formats.text import read_bytes, read_text
from mmuav.data.formats.tree import Tree, is_hidden, name_key, stem, suffix
from mmuav.data.formats.yolo_rows import looks_like_yolo
from mmuav.io.images import IMAGE_SUFFIXES

_NAME_FILES = {"classes.txt", "predefined_classes.txt", "labels.txt", "label_map.txt", "_darknet.labels"}
_IMAGE_NAME = re.compile(rb"\.(jpe?g|png)\b", re.IGNORECASE)  # shows labels.txt to be a table of boxes
_IMAGE_FOLDERS = ("images", "jpegimages")


def find_name_files(tree: Tree) -> list[str]:
    """Files with a class name on each line, the topmost first."""
    if declared := darknet_settings(tree).get("names"):
        return [declared]
    paths = [
        path
        for path in tree.files((".txt", ".names", ".labels"))
        if path.rpartition(os.sep)[2].lower() in _NAME_FILES or path.lower().endswith(".names")
    ]
    paths = [path for path in paths if not (looks_like_yolo(path) or _IMAGE_NAME.search(read_bytes(path)))]
    return sorted(paths, key=lambda path: (path.count(os.sep), stem(path).lower() not in ("classes", "obj")))


def read_names(path: str) -> list[str]:
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def _label_folders(folder: Path) -> list[Path]:
    """The folders under `labels` that match one under `images`."""
    for images in (folder, *folder.parents):
        if images.name.lower() in _IMAGE_FOLDERS:
            siblings = [path for path in images.parent.iterdir() if path.name.lower() == "labels"]
            return [path for sibling in siblings if (path := sibling / folder.relative_to(images)).is_dir()]
    return []


def surroundings(tree: Tree, image_folders: Iterable[str]) -> Tree:
    """The files of a dataset that a yaml describes. Its own folder may be far from them, among much else."""
    outside = [Path(folder) for folder in image_folders if tree.description or folder not in tree.folders]
    if not outside:
        return tree
    tops = set() if tree.description else {tree.root}
    for folder in outside:
        home = next((path.parent for path in (folder, folder.parent) if path.name.lower() in _IMAGE_FOLDERS), folder)
        if str(home.parent) == tree.root and (home == folder or tree.folder_split(str(home))):
            home = home.parent
        tops.update(map(str, [home, *_label_folders(folder)]))
    return Tree(Path(tree.root), tree.description, tops)


def _usual_labels(folder: str) -> dict[str, str]:
    """By stem, the text files in an image folder and in its `labels` folder, which wins."""
    return {
        name[:-4]: place + os.sep + name
        for place in (folder, *map(str, _label_folders(Path(folder))))
        for name in os.listdir(place)
        if name[-4:].lower() == ".txt" and not is_hidden(name)
    }


def _loosely(labels: dict[str, str]) -> dict[str, str]:
    # Windows hides suffixes, which gives a.txt.txt; some tools write a.jpg.txt.
    extra = IMAGE_SUFFIXES | {".txt"}
    doubled = {name_key(stem(name)): path for name, path in labels.items() if suffix(name) in extra}
    return doubled | {name_key(name): path for name, path in labels.items()}


def find_label_files(builder: Builder, images: Iterable[str]) -> dict[str, str]:
    """By image: in the matching `labels` folder or beside it, or else in a folder that can be for no other images."""
    exact = functools.cache(_usual_labels)
    loose = functools.cache(lambda folder: _loosely(exact(folder)))
    found, unlabelled = {}, set()
    for image in images:
        folder, _, name = image.rpartition(os.sep)
        usual, bare = exact(folder), name.rpartition(".")[0]
        if path := usual.get(bare) or usual.get(name) or loose(folder).get(name_key(bare)):
            found[image] = path
        else:
            unlabelled.add(image)
    return found | _labels_elsewhere(builder, unlabelled, found) if unlabelled else found


def _labels_elsewhere(builder: Builder, unlabelled: set[str], found: dict[str, str]) -> dict[str, str]:
    """Such as `annotations` or `labels/val_labels`, for image folders that have no labels in the usual places."""
    taken = {path.rpartition(os.sep)[0] for item in found.items() for path in item}
    wanting = {image for image in unlabelled if os.path.dirname(image) not in taken}
    if not wanting:
        return {}
    tree = builder.tree
    texts = [path for path in tree.files((".txt",)) if path.rpartition(os.sep)[0] not in taken]
    claims: dict[str, list[str]] = {}
    for path, image in zip(texts, pair_by_name(tree, texts, IMAGE_SUFFIXES, refuse_ties=False)):
        if image not in wanting:
            continue
        unique = len(tree.by_stem(IMAGE_SUFFIXES)[name_key(stem(image))]) == 1
        same_split = tree.folder_split(os.path.dirname(path)) == tree.folder_split(os.path.dirname(image))
        # Deeper folders hold a detector's outputs, as runs/detect/predict/labels does.
        shallow = path.count(os.sep) <= image.count(os.sep) + 1
        if (unique or same_split) and shallow and looks_like_yolo(path):
            claims.setdefault(image, []).append(path)
    paired = {image: paths[0] for image, paths in claims.items() if len(paths) == 1}
    for images, labels in sorted({(os.path.dirname(image), os.path.dirname(path)) for image, path in paired.items()}):
        builder.report("unusual layout", labels, f"taken to hold the labels of {images}")
    return paired
