"""Which frames of labelled video to use, since neighbouring frames add little."""

from collections.abc import Collection, Sequence

import numpy as np

_WIDEST_STRIDE = 10
_ENOUGH_FRAMES = 1000  # training frames; thinning never leaves fewer
_SPARSE_GAP = 5  # frames between labels, from which they were picked out already


def _usual_gap(numbers: Sequence[int]) -> int:
    return int(np.median(np.diff(numbers))) if len(numbers) > 1 else _SPARSE_GAP


def thin(videos: Sequence[tuple[str, Collection[int]]], stride: int | None) -> tuple[list[list[int]], int]:
    """The frames to keep of each (split, labelled frames), and the stride. None picks one that suits the data."""
    ordered = [sorted(frames) for _, frames in videos]
    if stride is not None:
        return [[number for number in numbers if number % stride == 0] for numbers in ordered], stride
    gaps = [_usual_gap(numbers) for numbers in ordered]
    training = [split == "train" for split, _ in videos]
    dense_frames = sum(
        len(numbers) * gap
        for numbers, gap, trains in zip(ordered, gaps, training)
        if gap < _SPARSE_GAP and (trains or not any(training))
    )
    stride = min(max(dense_frames // _ENOUGH_FRAMES, 1), _WIDEST_STRIDE)
    steps = [max(stride // gap, 1) if gap < _SPARSE_GAP else 1 for gap in gaps]
    return [numbers[::step] for numbers, step in zip(ordered, steps)], stride
