"""Darknet's `obj.data`, which names the files that hold a dataset's class names and splits."""

import os
from pathlib import Path

from mmuav.data.formats.text import read_text
from mmuav.data.formats.tree import Tree
from mmuav.data.formats.yolo_description import locate

_LARGEST = 1 << 16  # bytes; other programs use this suffix for their own data


def darknet_settings(tree: Tree) -> dict[str, str]:
    """The file that each key, such as `names` or `valid`, stands for. Empty where there is no such description."""
    given = tree.description and tree.description.suffix.lower() == ".data"
    paths = [str(tree.description)] if given else tree.files((".data",))
    for path in sorted(paths, key=lambda path: path.count(os.sep)):
        if not (os.path.isfile(path) and os.path.getsize(path) < _LARGEST and b"classes" in Path(path).read_bytes()):
            continue
        settings = {}
        for key, _, value in (line.partition("=") for line in read_text(path).splitlines()):
            if value.strip() and not key.strip().startswith("#"):
                place = locate(value.strip(), Path(path).parent) or locate(value.strip(), Path(tree.root))
                if place and place.is_file():
                    settings[key.strip().lower()] = str(place)
        if settings:
            return settings
    return {}
