"""VisDrone2019-DET: one text file an image."""

import os

from mmuav.data.formats.builder import Builder, Label
from mmuav.data.formats.text import table, whole
from mmuav.data.formats.tree import Tree, nearest, stem
from mmuav.data.records import IGNORED, Corpus
from mmuav.errors import UserError
from mmuav.io.images import IMAGE_SUFFIXES

LOOKS_FOR = "VisDrone: an `annotations` folder of text files named as the images"
CLASSES = ("pedestrian", "people", "bicycle", "car", "van", "truck", "tricycle", "awning-tricycle", "bus", "motor")
_COLUMNS = "left,top,width,height,score,category,truncation,occlusion"
_OTHERS = 11


def read(tree: Tree, frame_stride: int | None) -> Corpus | None:
    images = tree.by_stem(IMAGE_SUFFIXES)
    paths = [p for p in tree.files((".txt",)) if os.path.basename(os.path.dirname(p)).lower() == "annotations"]
    if not any(stem(path).casefold() in images for path in paths):
        return None
    builder = Builder("visdrone", classes=CLASSES)
    for path in paths:
        if stem(path).lower() in ("readme", "classes"):
            continue
        labels = []
        for line, (*box, score, category, _, _) in table(path, _COLUMNS):
            kind = whole(category, "the category", path, line)
            if kind > _OTHERS:
                raise UserError(f"{path}:{line}: category {kind} is past VisDrone's {_OTHERS}")
            if kind == _OTHERS:
                builder.report("unscored class", f"{path}:{line}", "category 11, others, is not scored; dropped")
            else:
                labels.append(Label.sized(line, kind - 1 if kind else IGNORED, box, not (kind and score)))
        builder.add_image(tree.split_of(path), nearest(images.get(stem(path).casefold(), []), path), path, labels)
    return builder.corpus
