"""Collects what a reader finds into records, and counts whatever had to be dropped or changed."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mmuav.data.classes import class_key
from mmuav.data.formats.thinning import thin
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


class Clip(NamedTuple):
    """Labelled frames, numbered from 0. `source` is their video, or each frame's image."""

    split: str
    source: str | dict[int, str]
    label_file: str
    frames: dict[int, list[Label]]
    scene: str


class Builder:
    def __init__(self, format: str, classes: Iterable[str] = ()) -> None:
        self.corpus = Corpus(format, list(classes), {})
        self._labels = {class_key(name): label for label, name in enumerate(self.corpus.classes)}

    def report(self, kind: str, place: str, detail: str) -> None:
        self.corpus.problems.append(Problem(kind, place, detail))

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
        label_file: str,
        labels: list[Label],
        recorded_size: tuple[float, float] | None = None,
        **identity: int | str | None,
    ) -> None:
        """Add an image with labels in pixels. `recorded_size` is the size that its label file claims."""
        header = self.header(image, label_file, len(labels))
        if header is None or image is None:
            return
        if recorded_size and recorded_size != header[:2]:
            if header.orientation in (5, 6, 7, 8) and recorded_size == header[1::-1]:
                labels = [_upright(label, header) for label in labels]
                self.report("rotated labels", image, "labelled before its EXIF rotation; boxes turned with it")
            else:
                sizes = f"{header.width}x{header.height}, not {recorded_size[0]:g}x{recorded_size[1]:g}"
                self.report("wrong size", label_file, f"{image} is {sizes}; boxes taken as its real pixels")
        self.add(split, image, header, label_file, labels, **identity)

    def add_clips(self, clips: Sequence[Clip], frame_stride: int | None) -> None:
        """Add the labelled frames that the stride keeps. It is chosen over all clips, so they come together."""
        kept, self.corpus.frame_stride = thin([(clip.split, clip.frames) for clip in clips], frame_stride)
        for clip, numbers in zip(clips, kept):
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

    def add(self, split: str, path: str, size: Header, label_file: str, labels: list[Label], **identity: Any) -> None:
        kept: list[tuple] = []
        width, height, seen, as_written = size.width, size.height, set(), self.corpus.format == "coco"
        for line, label, x1, y1, x2, y2, crowd in labels:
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


def _upright(label: Label, header: Header) -> Label:
    """A box on the stored pixels, moved as EXIF orientations 5 to 8 move them: transpose, then mirror."""
    x1, y1, x2, y2 = label.y1, label.x1, label.y2, label.x2
    if header.orientation in (6, 7):
        x1, x2 = header.width - x2, header.width - x1
    if header.orientation in (7, 8):
        y1, y2 = header.height - y2, header.height - y1
    return label._replace(x1=x1, y1=y1, x2=x2, y2=y2)
