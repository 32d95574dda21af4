"""Collects what a reader finds into records, and counts whatever had to be dropped or changed."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mmuav.data.classes import class_key
from mmuav.data.formats.thinning import thin
from mmuav.data.formats.tree import Tree
from mmuav.data.records import Corpus, Problem, Record
from mmuav.errors import UserError
from mmuav.io.images import Header, probe_image
from mmuav.io.videos import Video

_ROUNDING = 0.01  # pixels beyond the edge that come from printing a fraction, not from the label


class Label(NamedTuple):
    """A box as its file gives it, and its line or entry there."""

    line: int | str
    label: int
    x1: float
    y1: float
    x2: float
    y2: float
    crowd: bool = False

    @classmethod
    def sized(cls, line: int | str, label: int, box: Sequence[float], crowd: bool = False) -> Label:
        left, top, width, height = box
        return cls(line, label, left, top, left + width, top + height, crowd)

    def turned(self, degrees: float) -> Label:
        """The bounds of this box once it is rotated about its centre."""
        cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
        width, height = self.x2 - self.x1, self.y2 - self.y1
        wider = (width * cos + height * sin - width) / 2
        taller = (width * sin + height * cos - height) / 2
        return self._replace(x1=self.x1 - wider, y1=self.y1 - taller, x2=self.x2 + wider, y2=self.y2 + taller)


class Clip(NamedTuple):
    """Labelled frames, numbered from 0. `source` is their video, or each frame's image."""

    split: str
    source: str | dict[int, str]
    label_file: str
    frames: dict[int, list[Label]]
    scene: str


class Builder:
    """With `only`, other images are passed over."""

    def __init__(self, tree: Tree, format: str, frame_stride: int | None = 1, only: set[str] | None = None) -> None:
        self.tree = tree
        self.only = only
        self.corpus = Corpus(format, [], {})
        self.accounted: set[str] = set()  # the files that were used, or that a problem names
        self.label_files: dict[str, str] = {}  # by image
        self.unlabelled: dict[str, None] = {}  # the images that are background for want of a label file
        self._frame_stride = frame_stride
        self._labels: dict[str, int] = {}
        self._fractions: dict[str, list[str]] = {}  # by split, the boxes that seem to be no pixels

    def wants(self, image: str | None) -> bool:
        return self.only is None or image in self.only

    def report(self, kind: str, place: str, detail: str) -> None:
        self.corpus.problems.append(Problem(kind, place, detail))
        self.accounted.add(place)

    def name_classes(self, names: Iterable[str]) -> None:
        """Add classes whose labels follow from their order, even where a name repeats."""
        for name in names:
            self._labels.setdefault(class_key(name), len(self.corpus.classes))
            self.corpus.classes.append(name)

    def finish(self) -> None:
        """What shows only once all is read."""
        for split, places in self._fractions.items():
            if len(places) >= sum(len(record.labels) for record in self.corpus.splits[split]):
                raise UserError(
                    f"{places[0]}: the boxes are fractions of the image, but {self.corpus.format} takes pixels"
                )
        for split, records in self.corpus.splits.items():
            for name, count in Counter(record.name for record in records).items():
                if count > 1:
                    self.report("repeated image", name, f"is in {split} {count} times, with each entry's own labels")
        if self.corpus.format == "yolo":
            for path, count in Counter(self.label_files.values()).items():
                if count > 1:
                    self.report("shared label", path, f"{count} images have its name, and each gets its boxes")

    def label_named(self, name: object, place: str) -> int:
        name = "" if name is None else str(name).replace("\0", "").strip()
        if not name:
            raise UserError(f"{place}: a class has no name")
        label = self._labels.setdefault(class_key(name), len(self.corpus.classes))
        if label == len(self.corpus.classes):
            self.corpus.classes.append(name)
        return label

    def header(self, image: str | None, label_file: str, labels: int) -> Header | None:
        """None, and reported, when the image is missing or unreadable."""
        if image is None:
            self.report("missing image", label_file, f"no image found; its {labels} labels are left out")
            return None
        try:
            return probe_image(image)
        except UserError as error:
            cause = str(error).removeprefix(f"{image}: ")
            self.report("unreadable image", image, f"{cause}; left out with its {labels} labels")
            return None

    def add_image(
        self,
        split: str,
        image: str | None,
        label_file: str | None,
        labels: list[Label],
        recorded_size: tuple[float, float] | None = None,
        **identity: int | str | None,
    ) -> None:
        """Add an image with labels in pixels. `recorded_size` is the size that its label file claims."""
        if not self.wants(image):
            return
        place = label_file or str(image)
        self.accounted.add(place)
        header = self.header(image, place, len(labels))
        if header is None or image is None:
            return
        if recorded_size and recorded_size != header[:2]:
            if header.orientation in (5, 6, 7, 8) and recorded_size == header[1::-1]:
                labels = [_upright(label, header) for label in labels]
                self.report("rotated labels", image, "labelled before its EXIF rotation; boxes turned with it")
            else:
                sizes = f"{header.width}x{header.height}, not {recorded_size[0]:g}x{recorded_size[1]:g}"
                self.report("wrong size", place, f"{image} is {sizes}; boxes taken as its real pixels")
        self.add(split, image, header, label_file, labels, **identity)

    def add_clips(self, clips: Sequence[Clip]) -> None:
        """Add the labelled frames that the stride keeps. It is chosen over all clips, so they come together."""
        kept, self.corpus.frame_stride = thin([(clip.split, clip.frames) for clip in clips], self._frame_stride)
        for clip, numbers in zip(clips, kept):
            self.accounted.add(clip.label_file)
            self.accounted.update([clip.source] if isinstance(clip.source, str) else clip.source.values())
            if clip.frames and not numbers:
                self.report("skipped video", clip.label_file, "the frame stride keeps none of its labelled frames")
            if isinstance(clip.source, str):
                self._add_video(clip, clip.source, numbers)
                continue
            for number in numbers:
                image = clip.source.get(number)
                place = clip.label_file if image else f"{clip.label_file}:frame {number + 1}"
                self.add_image(clip.split, image, place, clip.frames[number], scene=clip.scene)

    def _add_video(self, clip: Clip, video: str, numbers: list[int]) -> None:
        frames = clip.frames
        try:
            opened = Video(video)
            height, width = opened.read(0).shape[:2]
        except UserError as error:
            cause = str(error).removeprefix(f"{video}: ")
            self.report("unreadable video", video, f"{cause}; left out with its {len(frames)} labelled frames")
            return
        if beyond := [number for number in frames if number >= opened.count]:
            boxes = sum(len(frames[number]) for number in beyond)
            detail = f"{len(beyond)} frames with {boxes} boxes lie past the video's {opened.count} frames; left out"
            self.report("missing frame", clip.label_file, detail)
        size = Header(width, height)
        for number in numbers:
            if number < opened.count:
                self.add(clip.split, video, size, clip.label_file, frames[number], frame=number, scene=clip.scene)

    def add(
        self, split: str, path: str, size: Header, label_file: str | None, labels: list[Label], **identity: Any
    ) -> None:
        self.accounted.add(path)
        if label_file is None:
            self.unlabelled[path] = None
        else:
            self.label_files[path] = label_file
        kept: list[tuple] = []
        width, height, seen, as_written = size.width, size.height, set(), self.corpus.format == "coco"
        for line, label, x1, y1, x2, y2, crowd in labels:
            if x2 <= 2 and y2 <= 2 and self.corpus.format != "yolo" and _is_fractions(x1, y1, x2, y2):
                self._fractions.setdefault(split, []).append(f"{label_file}:{line}")
                self.report("dropped box", f"{label_file}:{line}", "the box is in fractions, not pixels; dropped")
                continue
            row = (max(x1, 0), max(y1, 0), min(x2, width), min(y2, height), label, crowd)
            if row[2] - row[0] < _ROUNDING or row[3] - row[1] < _ROUNDING:
                self.report("dropped box", f"{label_file}:{line}", "the box has no area inside the image; dropped")
                continue
            if row in seen and not crowd:
                outcome = "both kept, as COCO scores them" if as_written else "kept once"
                self.report("repeated box", f"{label_file}:{line}", f"the same box is there twice; {outcome}")
                if not as_written:
                    continue
            elif min(x1, y1, width - x2, height - y2) < -_ROUNDING:
                self.report("clipped box", f"{label_file}:{line}", "the box reaches outside the image; clipped")
            seen.add(row)
            kept.append((*row, x1, y1, x2, y2))
        table = np.array(kept, np.float64).reshape(-1, 10)
        record = Record(path, width, height, table[:, :4], table[:, 4].astype(np.int64), table[:, 5] > 0, **identity)
        record.unclipped = table[:, 6:] if as_written else None
        self.corpus.splits.setdefault(split, []).append(record)


def _is_fractions(x1: float, y1: float, x2: float, y2: float) -> bool:
    """Whether a box lies within about the image's first pixel, and is not just that pixel."""
    return max(x1, y1, x2 - x1, y2 - y1) <= 1.05 and any(value % 1 for value in (x1, y1, x2, y2))


def _upright(label: Label, header: Header) -> Label:
    """A box on the stored pixels, moved as EXIF orientations 5 to 8 move them: transpose, then mirror."""
    x1, y1, x2, y2 = label.y1, label.x1, label.y2, label.x2
    if header.orientation in (6, 7):
        x1, x2 = header.width - x2, header.width - x1
    if header.orientation in (7, 8):
        y1, y2 = header.height - y2, header.height - y1
    return label._replace(x1=x1, y1=y1, x2=x2, y2=y2)
