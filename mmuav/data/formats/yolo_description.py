"""A YOLO dataset's `data.yaml`: its class names, and where its splits are."""

import os
from pathlib import Path, PurePosixPath

import yaml

from mmuav.data.formats.text import listed_names, read_bytes
from mmuav.data.formats.tree import Tree, split_named, stem
from mmuav.errors import UserError

MAX_CLASSES = 10_000
_ABOUT_LABELS = ("names", "nc", "kpt_shape")
_USUAL_NAMES = ("data", "dataset")


def _load(path: str) -> dict:
    try:
        # Every value stays text, so that a class called `no` or `007` keeps its name.
        loaded = yaml.load(read_bytes(path), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise UserError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from error
    return {str(key).lower(): value for key, value in loaded.items()} if isinstance(loaded, dict) else {}


def find_description(tree: Tree) -> tuple[str, dict] | None:
    """The yaml that was asked for, or the topmost one with `names`."""
    if tree.description and tree.description.suffix.lower() == ".data":  # Darknet's
        return None
    if tree.description:
        return str(tree.description), _load(str(tree.description))
    paths = tree.files((".yaml", ".yml"))
    found = [
        (path, _load(path)) for path in paths if stem(path).lower() in _USUAL_NAMES or b"names" in read_bytes(path)
    ]
    for path in (path for path, content in found if not content and os.path.dirname(path) == tree.root):
        raise UserError(f"{path}: describes nothing. It needs the classes as `names`.")
    found = [(path, content) for path, content in found if "names" in content or "nc" in content]

    def rank(item: tuple[str, dict]) -> tuple[int, bool]:
        return item[0].count(os.sep), stem(item[0]).lower() not in _USUAL_NAMES

    ranked = sorted(found, key=rank)
    if len(ranked) > 1 and rank(ranked[0]) == rank(ranked[1]):
        tied = [item for item in ranked if rank(item) == rank(ranked[0])]
        folders = {tree.folder_split(os.path.dirname(path)): os.path.dirname(path) for path, _ in tied}
        alike = all(content.get("names") == tied[0][1].get("names") for _, content in tied)
        if alike and len(folders) == len(tied) and None not in folders:  # each split was exported by itself
            return tied[0][0], {key: value for key, value in tied[0][1].items() if key in _ABOUT_LABELS} | folders
        raise UserError(f"Both {ranked[0][0]} and {ranked[1][0]} describe a dataset. Pass the one you mean.")
    return ranked[0] if ranked else None


def class_names(path: str, content: dict) -> list[str]:
    names = content.get("names")
    if isinstance(names, dict):
        if sorted(names) != sorted(map(str, range(len(names)))):
            raise UserError(f"{path}: the keys of `names` must run from 0 without gaps")
        names = [names[str(label)] for label in range(len(names))]
    count = str(content.get("nc", ""))
    if names is None and count.isdecimal() and int(count) <= MAX_CLASSES:
        names = [str(label) for label in range(int(count))]
    if not (isinstance(names, list) and names and all(isinstance(name, str) and name.strip() for name in names)):
        raise UserError(f"{path}: `names` must be a list of class names, or a map from id to name")
    if count.isdecimal() and int(count) != len(names):
        raise UserError(f"{path}: `nc` is {count} but `names` has {len(names)} entries")
    return [name.strip() for name in names]


def keypoint_values(path: str, content: dict) -> int:
    """How many numbers follow each box of a pose dataset."""
    match content.get("kpt_shape"):
        case None | "" | "null":
            return 0
        case [str(count), "2" | "3" as numbers] if count.isdecimal():
            return int(count) * int(numbers)
    raise UserError(f"{path}: `kpt_shape` must be [the number of keypoints, 2 or 3]")


def split_entries(content: dict) -> dict[str, list[str]]:
    entries: dict[str, list[str]] = {}
    for key, value in content.items():
        if key.isalpha() and (split := split_named(key)):
            values = value if isinstance(value, list) else [value]
            entries.setdefault(split, []).extend(x for x in values if isinstance(x, str) and x not in ("", "null", "~"))
    return entries


def locate(entry: str, folder: Path, prefix: str = "") -> Path | None:
    """Where `entry` is, from the yaml's `folder`. Exports and other machines add leading parts; shed them."""
    entry, prefix = entry.replace("\\", "/"), prefix.replace("\\", "/")
    parts = [part for part in PurePosixPath(prefix, entry).parts if part != "/"]
    tails = [folder.joinpath(*parts[start:]) for start in range(len(parts)) if ".." not in parts[start:]]
    # Roboflow's `../train/images` is beside the yaml, even when a neighbouring dataset has such a folder too.
    inside = [tail for tail in tails if len(tail.relative_to(folder).parts) >= min(len(PurePosixPath(entry).parts), 2)]
    written = folder / prefix / entry
    order = [*inside[:1], written] if entry.startswith("../") else [written]
    return next((Path(os.path.abspath(path)) for path in [*order, *tails] if os.path.exists(path)), None)


def listed_images(listing: Path, folder: Path) -> list[tuple[int, Path | None]]:
    """The images that a text file lists, by line: None for one that is not there."""
    lines = listed_names(str(listing))
    return [(number, locate(line, listing.parent) or locate(line, folder)) for number, line in lines]
