"""A record's pixels."""

import os
import warnings
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from mmuav.data.records import Record
from mmuav.errors import UserError
from mmuav.io.images import read_image
from mmuav.io.videos import Passing, open_video
from mmuav.structures.framing import PAD_VALUE
from mmuav.structures.motion import past_frames


def read_record(record: Record) -> np.ndarray:
    return read_image(record.path) if record.frame is None else open_video(record.path).read(record.frame)


def past_numbers(record: Record, gaps: Sequence[float]) -> list[int | None]:
    """The frame at each gap before a record's, in its video."""
    if record.frame is None or not gaps:
        return [None] * len(gaps)
    return past_frames(open_video(record.path).seconds, record.frame, gaps)


def read_past(record: Record, gaps: Sequence[float], passing: Passing | None = None) -> list[np.ndarray | None]:
    """Those frames, or None where one cannot be read. Call it before reading the record, so that nothing seeks back."""
    frames: list[np.ndarray | None] = [None] * len(gaps)
    with suppress(UserError, OSError):
        for gap, number in reversed(list(enumerate(past_numbers(record, gaps)))):
            if number is not None and record.frame is not None:
                open_video(record.path).keep(record.frame - number + 2)
                frames[gap] = open_video(record.path).read(number, passing)
    return frames


def read_for_scoring(record: Record) -> np.ndarray:
    """A blank, with a warning, for a file that went bad after it was indexed: its objects count as missed."""
    try:
        return read_record(record)
    except (UserError, OSError) as error:
        warnings.warn(f"Scored as blank: {error}", stacklevel=1)
        return np.full((record.height, record.width, 3), PAD_VALUE, np.uint8)


def decoding_threads() -> int:
    return min(os.cpu_count() or 1, 16)
