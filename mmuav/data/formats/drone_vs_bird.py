"""Drone-vs-Bird: one text file a video, one line a frame."""

from mmuav.data.formats.builder import Builder, Clip, Label
from mmuav.data.formats.pairing import pair_by_name
from mmuav.data.formats.text import numbers, rows, whole
from mmuav.errors import UserError
from mmuav.io.videos import VIDEO_SUFFIXES

FORMAT = "drone_vs_bird"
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


def read(builder: Builder) -> bool:
    tree = builder.tree
    texts = tree.files((".txt",))
    clips = [
        Clip(tree.split_of(path), video, path, _parse(path, builder), video)
        for path, video in zip(texts, pair_by_name(tree, texts, VIDEO_SUFFIXES))
        if video
    ]
    builder.add_clips(clips)
    return bool(clips)
