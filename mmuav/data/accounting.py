"""Every label, image and video of a dataset is used, or named in its report."""

import functools
import mimetypes
import os
import re
from collections.abc import Iterator

from mmuav.data.formats import yolo
from mmuav.data.formats.builder import Builder
from mmuav.data.formats.text import listed_names, read_text
from mmuav.data.formats.tree import Tree, name_key, split_named, stem, suffix
from mmuav.data.records import Corpus
from mmuav.errors import UserError
from mmuav.io.images import IMAGE_SUFFIXES
from mmuav.io.videos import VIDEO_SUFFIXES

_OTHER_IMAGES = {".heic", ".avif", ".jxl", ".dng", ".cr2", ".nef", ".arw", ".exr"}  # not every system lists these
_BINARY_LABELS = {".mat", ".xls", ".xlsx", ".ods", ".parquet", ".tfrecord", ".record"}
_ARCHIVES = {".zip", ".tar", ".gz", ".tgz", ".7z", ".rar"}
# Programs, settings and caches. A file with any other suffix is judged by what is in it.
_NO_LABELS = {
    *(".md", ".html", ".pdf", ".py", ".ipynb", ".sh", ".bat", ".m", ".log", ".ini", ".cfg", ".yaml", ".yml"),
    *(".db", ".cache", ".npy", ".pt", ".pth", ".onnx", ".weights", ".xmp", ".srt"),
}
_DOCUMENT = re.compile(r"readme|licen[cs]e|copying|citation|requirements", re.IGNORECASE)
_SAMPLE_BYTES = 1 << 16
_BOX_WORD = re.compile(
    rb"""["'<](\w*box\w*|points?|polygons?|x_?min|xtl|x1?|left|gt_rect|segmentation)["'>\s]""", re.IGNORECASE
)
_FOUR_NUMBERS = re.compile(rb"\d(?:[ \t,;\"]+[-+]?\.?\d[\d.e+-]*){3}")
_BETWEEN_NAMES = re.compile(r"[\"/\\,;<>=\t\r\n]+")
_PICTURES = IMAGE_SUFFIXES | VIDEO_SUFFIXES


def _holds_labels(path: str) -> bool:
    if suffix(path) in _ARCHIVES:
        return bool(re.search("label|annot", os.path.basename(path), re.IGNORECASE))
    if suffix(path) in _NO_LABELS or _DOCUMENT.match(stem(path)):
        return False
    if not os.path.isfile(path):
        return not os.path.exists(path)  # a broken link, perhaps to the labels
    try:
        with open(path, "rb", buffering=0) as stream:
            sample = stream.read(_SAMPLE_BYTES)
    except OSError:
        return True
    if suffix(path) in _BINARY_LABELS or (suffix(path) in (".json", ".xml") and len(sample) == _SAMPLE_BYTES):
        return True
    sample = sample.replace(b"\0", b"")  # UTF-16
    lists_a_split = suffix(path) in (".txt", ".csv") and split_named(stem(path)) and sample.strip()
    return bool(lists_a_split or _BOX_WORD.search(sample) or _FOUR_NUMBERS.search(sample))


def kind_of(path: str) -> str | None:
    """image, video or label, whether or not it can be read as one. None for a file that is no part of the data."""
    if suffix(path) in _PICTURES:
        return "image" if suffix(path) in IMAGE_SUFFIXES else "video"
    if suffix(path) in _OTHER_IMAGES:
        return "image"
    media = (mimetypes.guess_type("a" + suffix(path))[0] or "").partition("/")[0]
    if media in ("image", "video"):
        return media
    return "label" if _holds_labels(path) else None


def unaccounted(tree: Tree, accounted: set[str]) -> Iterator[tuple[str, str]]:
    """Each other image, video and label file, and its kind."""
    left = [path for path in tree.files() if path not in accounted]
    real_folder = functools.cache(os.path.realpath)

    def real(path: str) -> tuple[str, str]:
        folder, _, name = path.rpartition(os.sep)
        return real_folder(folder), name

    kinds = [(path, kind) for path in left if (kind := kind_of(path))]
    through_links = set(map(real, accounted)) if kinds else set()
    return ((path, kind) for path, kind in kinds if real(path) not in through_links)


def _picture_key(label_file: str) -> str:
    name = stem(label_file)
    return name_key(stem(name) if suffix(name) in (*_PICTURES, ".txt", ".xml", ".json") else name)


def _repeats_its_split(path: str, corpus: Corpus) -> bool:
    """Whether a file is a list, such as val.txt, whose images are in that split anyway."""
    if suffix(path) != ".txt" or not (records := corpus.splits.get(split_named(stem(path)) or "")):
        return False
    try:
        listed = {_picture_key(name.replace("\\", os.sep) + ".txt") for _, name in listed_names(path)}
    except UserError, OSError:
        return False
    return listed <= {name_key(stem(record.path)) for record in records}


def _report_label(builder: Builder, path: str) -> None:
    named_as_picture = suffix(path) in (".txt", ".xml") and not split_named(stem(path))
    if named_as_picture and _picture_key(path) not in builder.tree.by_stem(_PICTURES):
        builder.report("missing image", path, "no image or video has its name; its labels are left out")
    else:
        builder.report("unused label", path, f"not read as part of this {builder.corpus.format} dataset")


def _images_mentioned(path: str) -> set[str]:
    try:
        words = _BETWEEN_NAMES.split(read_text(path)) if suffix(path) in (".json", ".xml", ".csv") else []
    except UserError, OSError:
        return set()
    return {name_key(stem(word)) for word in set(words) if suffix(word) in IMAGE_SUFFIXES}


def _leave_out_doubtful_backgrounds(builder: Builder, unused_labels: list[str]) -> None:
    by_picture = {_picture_key(path): path for path in unused_labels}
    doubtful = {image: path for image in builder.unlabelled if (path := by_picture.get(name_key(stem(image))))}
    # A file for many images, such as a CSV, may list true backgrounds too, so it counts only for unlabelled folders.
    labelled_folders = {os.path.dirname(image) for image in builder.label_files}
    if bare := [image for image in builder.unlabelled if os.path.dirname(image) not in labelled_folders]:
        mentioned = {name: path for path in unused_labels for name in _images_mentioned(path)}
        doubtful |= {image: path for image in bare if (path := mentioned.get(name_key(stem(image))))}
    for image, path in doubtful.items():
        builder.report("doubtful background", image, f"has no label, but {path} may be meant for it; left out")
        del builder.unlabelled[image]
    for records in builder.corpus.splits.values():
        records[:] = [record for record in records if record.path not in doubtful]


def account_for(builder: Builder) -> None:
    """Report what the reader left, and leave out each image that is background only because its label was left."""
    tree, corpus = builder.tree, builder.corpus
    for error in tree.unreadable_folders:
        builder.report("unreadable folder", error.filename, f"{error.strerror}; left out")
    unused_labels = []
    for path, kind in unaccounted(tree, builder.accounted):
        if kind != "label":
            cause = "no label or split refers to it" if suffix(path) in _PICTURES else "its format is not read"
            builder.report(f"unused {kind}", path, f"{cause}; left out")
        elif not _repeats_its_split(path, corpus):
            unused_labels.append(path)
            _report_label(builder, path)
    if unused_labels and builder.unlabelled and not builder.label_files:
        raise UserError(
            f"{tree.root}: no image has a label file, yet {unused_labels[0]} seems to hold labels. "
            "Name label files as their images, in YOLO's or VOC's format, or convert them to COCO."
        )
    if unused_labels:
        _leave_out_doubtful_backgrounds(builder, unused_labels)
    for image in builder.unlabelled if corpus.format != yolo.FORMAT else ():  # only YOLO marks background so
        builder.report("unlabelled image", image, "has no label file; kept as background")
