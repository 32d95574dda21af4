"""Splits given as text files of image names: VOC's ImageSets, and Darknet's and CVAT's lists."""

import os
import re
from collections import defaultdict

from mmuav.data.formats.builder import Builder
from mmuav.data.formats.darknet import darknet_settings
from mmuav.data.formats.pairing import Mention, pair
from mmuav.data.formats.text import listed_names
from mmuav.data.formats.tree import name_key, split_named, stem
from mmuav.io.images import IMAGE_SUFFIXES

_OTHER_TASKS = ("action", "layout", "segmentation")
_REST = "rest"  # trainval, or CVAT's default: training images, unless another list has them


def _split_listed_in(path: str) -> str | None:
    name = re.sub(r"[\W_]", "", stem(path).lower())
    in_main = os.path.dirname(path).lower().endswith(os.path.join("imagesets", "main"))
    return _REST if name == "trainval" else split_named(stem(path)) or (_REST if in_main else None)


def _find_lists(builder: Builder) -> list[tuple[str, str]]:
    """Each list, and its split."""
    tree = builder.tree
    # Darknet's `valid` is often called test.txt.
    declared = [(path, split) for key, path in darknet_settings(tree).items() if (split := split_named(key))]
    texts = [path for path in tree.files((".txt",)) if name_key(stem(path)) not in tree.by_stem(IMAGE_SUFFIXES)]
    in_sets = {path for path in texts if f"{os.sep}imagesets{os.sep}" in path[len(tree.root) :].lower()}
    other_tasks = {path for path in in_sets if os.path.basename(os.path.dirname(path)).lower() in _OTHER_TASKS}
    passed = other_tasks | {path for path, _ in declared}
    lists = [(path, split) for path in texts if path not in passed and (split := _split_listed_in(path))]
    # Beside train.txt, a longer name is for one class or one fold, as car_train.txt is.
    if plain := [(path, split) for path, split in lists if stem(path).isalpha()]:
        other_tasks |= {path for path in in_sets if not stem(path).isalpha()}
    builder.accounted.update(other_tasks)
    return declared + (plain or lists)


class SplitLists:
    """The splits of each image: those whose lists name it, or else its folder's."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._splits: dict[str, dict[str, None]] = defaultdict(dict)
        for path, split in _find_lists(builder):
            self._read(path, split)
        self._listed = {split for splits in self._splits.values() for split in splits}

    def _read(self, path: str, split: str) -> None:
        lines = listed_names(path)
        mentions = [Mention(path, line, None if split == _REST else split) for _, line in lines]
        images = pair(self._builder.tree, mentions, IMAGE_SUFFIXES)
        if not any(images):  # it is something else, and stays unused
            return
        self._builder.accounted.add(path)
        for (number, line), image in zip(lines, images):
            if image:
                self._splits[image][split] = None
            else:
                self._builder.report("missing image", f"{path}:{number}", f"{line} is listed but is not there")

    def of(self, image: str, unlisted: str) -> list[str]:
        """`unlisted` is the split that its folder gives. There is none, and a report, if that split's list omits it."""
        if image in self._splits:
            return [split for split in self._splits[image] if split != _REST] or ["train"]
        if unlisted in self._listed or (unlisted == "train" and _REST in self._listed):
            self._builder.report("unlisted image", image, "no split's list has it; left out")
            return []
        return [unlisted]
