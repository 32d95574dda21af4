"""COCO JSON, in its own layout or Roboflow's."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from mmuav.data.formats.builder import Builder, Label
from mmuav.data.formats.pairing import Mention, pair
from mmuav.data.formats.text import numbers, read_bytes, read_json
from mmuav.data.formats.tree import Tree, split_named, stem
from mmuav.data.records import IGNORED
from mmuav.errors import UserError
from mmuav.io.images import IMAGE_SUFFIXES

FORMAT = "coco"
LOOKS_FOR = "COCO: JSON files with `images`, `annotations` and `categories`"
_OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_")


def _is_usual(path: str) -> bool:
    name, folder = stem(path).lower(), os.path.basename(os.path.dirname(path)).lower()
    if name == "labels":  # FiftyOne's
        return bool(folder == "annotations" or split_named(folder))
    return bool(folder == "annotations" or split_named(name) or re.search("coco|instances|annot", name))


def _annotation_files(tree: Tree) -> Iterator[tuple[str, dict]]:
    """The file that was asked for, or those with the usual names, or else the topmost that have COCO's keys."""
    paths = [path for path in tree.files((".json",)) if not stem(path).lower().startswith(_OTHER_TASKS)]
    usual = [path for path in paths if _is_usual(path)]
    others = [path for path in paths if not _is_usual(path)]
    tiers = [usual, [path for path in others if os.path.dirname(path) == tree.root]]
    if tree.description and tree.description.suffix.lower() == ".json":
        tiers, others = [[str(tree.description)]], []
    for tier in (*tiers, (path for path in others if b'"categories"' in read_bytes(path))):
        found = False
        for path in sorted(tier, key=lambda path: "train" not in path[len(tree.root) :].lower()):
            content = read_json(path)
            if isinstance(content, dict) and "images" in content and "categories" in content:
                found = True
                yield path, content
        if found:
            return


class _Entry(NamedTuple):
    """One of a file's `images`."""

    mention: Mention
    labels: list[Label]
    size: tuple[float, float] | None
    id: int | str
    scene: str | None


def read(builder: Builder) -> bool:
    tree = builder.tree
    splits: dict[str, str] = {}
    entries: list[_Entry] = []
    for path, content in _annotation_files(tree):
        split = split_named(stem(path)) or tree.split_of(path)
        # Files that only add boxes to another format's images need no ids of their own.
        if builder.only is None and (rivals := [other for other in splits if splits[other] == split]):
            raise UserError(f"Both {rivals[0]} and {path} label the {split} split. Move one away.")
        splits[path] = split
        builder.accounted.add(path)
        try:
            entries += _read_file(builder, path, split, content)
        except (KeyError, TypeError, AttributeError) as error:
            raise UserError(f"{path}: an entry is not as COCO defines it ({type(error).__name__}: {error})") from error
    if not splits:
        return False
    files = pair(tree, [entry.mention for entry in entries], IMAGE_SUFFIXES)
    for ((path, name, _), labels, size, key, scene), file in zip(entries, files):
        builder.add_image(splits[path], file, path if file else f"{path}:{name}", labels, size, id=key, scene=scene)
    if tree.description:  # one file was asked for, and what lies around its images may be for others
        builder.tree = Tree(Path(tree.root), tree.description, {os.path.dirname(file) for file in files if file})
    return True


def as_id(value: Any) -> Any:
    """7, 7.0 and "7" are one id."""
    number = isinstance(value, float) and value.is_integer()
    return int(value) if number or (isinstance(value, str) and value.isdecimal()) else value


def _unique(entries: list[dict], what: str, path: str) -> dict[Any, dict]:
    by_id = {as_id(entry["id"]): entry for entry in entries}
    if len(by_id) != len(entries):
        raise UserError(f"{path}: two {what} have the same id")
    return by_id


def _box(annotation: dict, path: str, entry: str) -> tuple[list[float], float]:
    """`bbox`, or else its polygons' bounds, and the degrees by which CVAT says to turn it."""
    box = numbers(annotation.get("bbox") or (), path, entry)
    attributes, outline = annotation.get("attributes"), annotation.get("segmentation")
    turn = (attributes if isinstance(attributes, dict) else annotation).get("rotation")
    if (turn or not box) and outline:
        if isinstance(outline, list) and (points := numbers(itertools.chain(*outline), path, entry))[1:]:
            left, top = min(points[::2]), min(points[1::2])
            return [left, top, max(points[::2]) - left, max(points[1::2]) - top], 0
        if isinstance(outline, dict):  # a mask, whose bounds are turned already
            return box, 0
    return box, numbers([turn], path, entry)[0] if turn else 0


def _refuse_corners(entries: list[_Entry], path: str) -> None:
    """Boxes that all fit their images as x1, y1, x2, y2, and that mostly reach far past them as they should be read."""
    boxes = overflowing = 0
    for entry in entries:
        width, height = entry.size or (0, 0)
        for label in entry.labels:
            if not (label.x1 < label.x2 - label.x1 <= width and label.y1 < label.y2 - label.y1 <= height):
                return
            boxes += 1
            overflowing += label.x2 > 1.1 * width or label.y2 > 1.1 * height
    if 3 * overflowing > boxes:
        raise UserError(f"{path}: each bbox seems to be two corners, but COCO's is [left, top, width, height]")


def _read_file(builder: Builder, path: str, split: str, content: dict) -> list[_Entry]:
    annotations, categories = content.get("annotations") or [], _unique(content["categories"], "categories", path)
    used = {as_id(annotation["category_id"]) for annotation in annotations}
    parents = {category.get("supercategory") for key, category in categories.items() if key != 0}
    if 0 in categories and 0 not in used and categories[0]["name"] in parents:
        del categories[0]  # Roboflow's parent of all classes
    labels = {key: builder.label_named(category["name"], path) for key, category in categories.items()}
    builder.corpus.category_ids[split] = labels
    images, by_image = _unique(content["images"], "images", path), defaultdict(list)
    for index, annotation in enumerate(annotations):
        entry = f"annotations[{index}]"
        image, category = as_id(annotation["image_id"]), as_id(annotation["category_id"])
        if category not in labels:
            raise UserError(f"{path}:{entry}: category {category} is not among `categories`")
        box, degrees = _box(annotation, path, entry)
        if image not in images or len(box) != 4:
            cause = "it has no bbox of four numbers" if image in images else f"image {image} is not among `images`"
            builder.report("dropped box", f"{path}:{entry}", f"{cause}; dropped")
            continue
        crowd = any(as_id(annotation.get(key)) in (1, "true") for key in ("iscrowd", "ignore"))
        label = IGNORED if annotation.get("any_class") else labels[category]
        upright = Label.sized(entry, label, box, crowd)
        by_image[image].append(upright.turned(degrees) if degrees else upright)
    entries, named_split = [], split_named(stem(path)) or builder.tree.folder_split(os.path.dirname(path))
    for key, image in images.items():
        name = image["file_name"].strip()
        size = numbers([image["width"], image["height"]], path, name) if image.get("width") else None
        scene = next((str(image[field]) for field in ("scene", "video_id") if image.get(field) is not None), None)
        mention = Mention(path, name, named_split)
        entries.append(_Entry(mention, by_image[key], (size[0], size[1]) if size else None, key, scene))
    _refuse_corners(entries, path)
    return entries
