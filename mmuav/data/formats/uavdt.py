"""UAVDT: one table a sequence of numbered frames."""

import os
import re
from collections import defaultdict

from mmuav.data.formats.builder import Builder, Clip, Label
from mmuav.data.formats.text import table, whole
from mmuav.data.formats.tree import stem
from mmuav.data.records import IGNORED
from mmuav.errors import UserError
from mmuav.io.images import IMAGE_SUFFIXES

FORMAT = "uavdt"
LOOKS_FOR = "UAVDT: SEQ_gt_whole.txt files, with frames in SEQ/img000001.jpg"
CLASSES = ("car", "truck", "bus")
_COLUMNS = "frame,target,left,top,width,height,out_of_view,occlusion,category"
_WHOLE = "_gt_whole"


def read(builder: Builder) -> bool:
    tree = builder.tree
    texts = {stem(path).lower(): path for path in tree.files((".txt",))}
    sequences = [name.removesuffix(_WHOLE) for name in texts if name.endswith(_WHOLE)]
    if not sequences:
        return False
    builder.name_classes(CLASSES)
    images: dict[str, dict[int, str]] = defaultdict(dict)
    for image in tree.files(IMAGE_SUFFIXES):
        if match := re.fullmatch(r"img(\d+)", stem(image).lower()):
            images[os.path.basename(os.path.dirname(image)).lower()][int(match[1]) - 1] = image
    attributes = {name.partition("_")[0].strip(): path for name, path in texts.items() if name.endswith("_attr")}
    clips = []
    for sequence in sequences:
        path, frames = texts[sequence + _WHOLE], defaultdict(list)
        for line, (frame, _, *box, _, _, category) in table(path, _COLUMNS):
            if category not in (1, 2, 3):
                raise UserError(f"{path}:{line}: category {category:g} is not 1, 2 or 3")
            frames[whole(frame, "the frame", path, line) - 1].append(Label.sized(line, int(category) - 1, box))
        if not frames:
            raise UserError(f"{path}: the file is empty")
        if ignore := texts.get(f"{sequence}_gt_ignore"):
            for line, (frame, _, *box, _, _, _) in table(ignore, _COLUMNS):
                region = Label.sized(f"{os.path.basename(ignore)}:{line}", IGNORED, box, True)
                frames[whole(frame, "the frame", ignore, line) - 1].append(region)
        # SEQ_gt.txt repeats the boxes for tracking.
        companions = (ignore, texts.get(f"{sequence}_gt"), attributes.get(sequence))
        builder.accounted.update(filter(None, companions))
        # The test sequences are the benchmark's only held-out split, and its papers validate on them.
        split = "train" if tree.split_of(attributes.get(sequence, path)) == "train" else "val"
        every_frame = {number: frames[number] for number in {*frames, *images[sequence]}}
        clips.append(Clip(split, images[sequence], path, every_frame, sequence))
    builder.add_clips(clips)
    return True
