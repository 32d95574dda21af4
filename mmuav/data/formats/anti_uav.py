"""Anti-UAV: a folder a sequence, with parallel lists `exist` and `gt_rect` for each camera."""

import os
import re
from collections import defaultdict

from mmuav.data.formats.builder import Builder, Clip, Label
from mmuav.data.formats.text import numbers, read_json
from mmuav.data.formats.tree import stem
from mmuav.errors import UserError
from mmuav.io.images import IMAGE_SUFFIXES
from mmuav.io.videos import VIDEO_SUFFIXES

FORMAT = "anti_uav"
LOOKS_FOR = "Anti-UAV: IR_label.json, RGB_label.json, infrared.json or visible.json beside a video or frames"
_LABEL_FILES = ("ir_label", "rgb_label", "infrared", "visible")


def _parse(path: str, builder: Builder) -> tuple[dict[int, list[Label]], int]:
    content = read_json(path)
    lists = [content.get(key) if isinstance(content, dict) else None for key in ("exist", "gt_rect")]
    if not (isinstance(lists[0], list) and isinstance(lists[1], list) and len(lists[0]) == len(lists[1])):
        raise UserError(f"{path}: needs the lists `exist` and `gt_rect`, of equal length")
    frames: dict[int, list[Label]] = {}
    for number, (exists, rect) in enumerate(zip(numbers(lists[0], path, "exist"), lists[1])):
        entry = f"gt_rect[{number}]"
        box = numbers(rect or (), path, entry)
        if not exists:
            frames[number] = []
        elif len(box) == 4 and min(box[2:]) > 0:
            frames[number] = [Label.sized(entry, 0, box)]
        else:
            builder.report("skipped frame", f"{path}:{entry}", "a drone is there but has no box; frame left out")
    return frames, len(lists[0])


def read(builder: Builder) -> bool:
    tree = builder.tree
    paths = [path for path in tree.files((".json",)) if stem(path).lower() in _LABEL_FILES]
    if not paths:
        return False
    builder.name_classes(["drone"])
    videos = {os.path.splitext(path)[0].lower(): path for path in tree.files(VIDEO_SUFFIXES)}
    images = defaultdict(list)
    for image in tree.files(IMAGE_SUFFIXES):
        images[os.path.dirname(image).lower()].append(image)
    clips = []
    for path in paths:
        (frames, count), split, sequence = _parse(path, builder), tree.split_of(path), os.path.dirname(path)
        camera = os.path.splitext(path)[0].lower().removesuffix("_label")
        if camera in videos:
            clips.append(Clip(split, videos[camera], path, frames, sequence))
            continue
        files = sorted(
            images[camera] or images[sequence.lower()], key=lambda file: [*map(int, re.findall(r"\d+", stem(file)))]
        )
        if len(files) != count:
            builder.report("missing frame", path, f"labels {count} frames but {len(files)} are there; left out")
            continue
        clips.append(Clip(split, dict(enumerate(files)), path, frames, sequence))
    builder.add_clips(clips)
    return True
