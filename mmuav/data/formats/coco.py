"""COCO JSON, in its own layout or Roboflow's."""

import os
from collections import defaultdict
from typing import Any

from mmuav.data.formats.builder import Builder, Label
from mmuav.data.formats.text import numbers, read_json
from mmuav.data.formats.tree import Tree, nearest, split_named, stem
from mmuav.data.records import IGNORED, Corpus
from mmuav.errors import UserError
from mmuav.io.images import IMAGE_SUFFIXES

LOOKS_FOR = "COCO: JSON files with `images`, `annotations` and `categories`"
_OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_")


def _is_annotation_file(path: str) -> bool:
    name, folder = stem(path).lower(), os.path.basename(os.path.dirname(path)).lower()
    usual = folder == "annotations" or split_named(name) or any(word in name for word in ("coco", "instances", "annot"))
    return bool(usual) and not name.startswith(_OTHER_TASKS)


def read(tree: Tree, frame_stride: int | None) -> Corpus | None:
    builder, images, paths = Builder("coco"), tree.by_stem(IMAGE_SUFFIXES), tree.files((".json",))
    sources: dict[str, str] = {}
    usual = [path for path in paths if _is_annotation_file(path)] or [
        p for p in paths if os.path.dirname(p) == tree.root
    ]
    if tree.description and tree.description.suffix.lower() == ".json":
        usual = [str(tree.description)]
    for path in sorted(usual, key=lambda path: "train" not in path[len(tree.root) :]):
        content = read_json(path)
        if not (isinstance(content, dict) and "images" in content and "categories" in content):
            continue
        split = split_named(stem(path)) or tree.split_of(path)
        if sources.setdefault(split, path) != path:
            raise UserError(f"Both {sources[split]} and {path} label the {split} split. Move one away.")
        try:
            _read_file(builder, path, split, content, images)
        except (KeyError, TypeError, AttributeError) as error:
            raise UserError(f"{path}: an entry is not as COCO defines it ({type(error).__name__}: {error})") from error
    return builder.corpus if sources else None


def as_id(value: Any) -> Any:
    """7, 7.0 and "7" are one id."""
    number = isinstance(value, float) and value.is_integer()
    return int(value) if number or (isinstance(value, str) and value.isdecimal()) else value


def _unique(entries: list[dict], what: str, path: str) -> dict[Any, dict]:
    by_id = {as_id(entry["id"]): entry for entry in entries}
    if len(by_id) != len(entries):
        raise UserError(f"{path}: two {what} have the same id")
    return by_id


def _read_file(builder: Builder, path: str, split: str, content: dict, files: dict[str, list[str]]) -> None:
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
        box = numbers(annotation.get("bbox") or (), path, entry)
        if image not in images or len(box) != 4:
            cause = "it has no bbox of four numbers" if image in images else f"image {image} is not among `images`"
            builder.report("dropped box", f"{path}:{entry}", f"{cause}; dropped")
            continue
        crowd = any(as_id(annotation.get(key)) in (1, "true") for key in ("iscrowd", "ignore"))
        label = IGNORED if annotation.get("any_class") else labels[category]
        by_image[image].append(Label.sized(entry, label, box, crowd))
    for key, image in images.items():
        name = image["file_name"].replace("\\", "/")
        alike = files.get(stem(name).casefold(), [])
        exact = [file for file in alike if file.casefold().endswith(os.sep + os.path.normpath(name).casefold())]
        # A file of the same name in another split's folder is another picture.
        own = [file for file in exact or alike if split_named(os.path.basename(os.path.dirname(file))) in (split, None)]
        file = nearest(own or (exact if "/" in name or len(exact) == 1 else []), path, f"{split}/{name}")
        size = numbers([image["width"], image["height"]], path, name) if image.get("width") else None
        scene = next((image[field] for field in ("scene", "video_id") if field in image), None)
        builder.add_image(
            split,
            file,
            path if file else f"{path}:{name}",
            by_image[key],
            (size[0], size[1]) if size else None,
            id=key,
            scene=None if scene is None else str(scene),
        )
