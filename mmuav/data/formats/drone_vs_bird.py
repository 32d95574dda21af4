"""Drone-vs-Bird: one text file a video, one line a frame."""

from mmuav.data.formats.builder import Builder, Clip, Label
from mmuav.data.formats.text import numbers, rows, whole
from mmuav.data.formats.tree import Tree, nearest, stem
from mmuav.data.records import Corpus
from mmuav.errors import UserError
from mmuav.io.videos import VIDEO_SUFFIXES

LOOKS_FOR = "Drone-vs-Bird: text files named as the videos"


def _parse(path: str, builder: Builder) -> dict[int, list[Label]]:
    frames: dict[int, list[Label]] = {}
    for line, fields in rows(path):
        head = [whole(value, "a frame or count", path, line) for value in numbers(fields[:2], path, line)]
        if len(head) < 2 or len(fields) != 2 + 5 * head[1]:
            raise UserError(f"{path}:{line}: expected `frame count`, then `left top width height class` count times")
        frames.setdefault(head[0], []).extend(
            Label.sized(line, builder.label_named(fields[at + 4], path), numbers(fields[at : at + 4], path, line))
            for at in range(2, len(fields), 5)
        )
    if not frames:
        builder.report("unlabelled video", path, "the file is empty; its video is left out")
    return frames


def read(tree: Tree, frame_stride: int | None) -> Corpus | None:
    builder, videos, texts = Builder("drone_vs_bird"), tree.by_stem(VIDEO_SUFFIXES), tree.files((".txt",))
    pairs = [(path, nearest(videos.get(stem(path).casefold(), []), path)) for path in texts]
    if not any(video for _, video in pairs):
        return None
    clips = []
    for path, video in pairs:
        if video:
            clips.append(Clip(tree.split_of(path), video, path, _parse(path, builder), video))
        elif "annotations" in path[len(tree.root) :].lower() and stem(path).lower() not in ("readme", "classes"):
            builder.report("missing video", path, "no video of that name; its labels are left out")
    for video in sorted(set(tree.files(VIDEO_SUFFIXES)) - {video for _, video in pairs}):
        builder.report("unlabelled video", video, "has no label file; left out")
    builder.add_clips(clips, frame_stride)
    return builder.corpus
