"""VisDrone2019-DET: one text file an image."""

import os

from mmuav.data.formats.builder import Builder, Label
from mmuav.data.formats.pairing import pair_by_name
from mmuav.data.formats.text import rows, table, whole
from mmuav.data.formats.yolo_rows import looks_like_yolo
from mmuav.data.records import IGNORED
from mmuav.errors import UserError
from mmuav.io.images import IMAGE_SUFFIXES

FORMAT = "visdrone"
LOOKS_FOR = "VisDrone: an `annotations` folder of text files named as the images"
CLASSES = ("pedestrian", "people", "bicycle", "car", "van", "truck", "tricycle", "awning-tricycle", "bus", "motor")
_COLUMNS = "left,top,width,height,score,category,truncation,occlusion"
_OTHERS = 11


def read(builder: Builder) -> bool:
    tree = builder.tree
    paths = [p for p in tree.files((".txt",)) if os.path.basename(os.path.dirname(p)).lower() == "annotations"]
    paired = {path: image for path, image in zip(paths, pair_by_name(tree, paths, IMAGE_SUFFIXES)) if image}
    first = next((path for path in paired if any(rows(path))), None)
    if not paired or (first and looks_like_yolo(first)):
        return False
    builder.name_classes(CLASSES)
    for path, image in paired.items():
        labels = []
        for line, (*box, score, category, _, _) in table(path, _COLUMNS):
            kind = whole(category, "the category", path, line)
            if kind > _OTHERS:
                raise UserError(f"{path}:{line}: category {kind} is past VisDrone's {_OTHERS}")
            if kind == _OTHERS:
                builder.report("unscored class", f"{path}:{line}", "category 11, others, is not scored; dropped")
            else:
                labels.append(Label.sized(line, kind - 1 if kind else IGNORED, box, not (kind and score)))
        builder.add_image(tree.split_of(path), image, path, labels)
    return True
