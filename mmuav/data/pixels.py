"""A record's pixels."""

import os
import warnings
from collections.abc import Iterable

import numpy as np

from mmuav.data.records import Record
from mmuav.errors import UserError
from mmuav.io.images import read_image
from mmuav.io.videos import open_video
from mmuav.structures.framing import PAD_VALUE


def read_record(record: Record) -> np.ndarray:
    return read_image(record.path) if record.frame is None else open_video(record.path).read(record.frame)


def read_for_scoring(record: Record) -> np.ndarray:
    """A blank, with a warning, for a file that went bad after it was indexed: its objects count as missed."""
    try:
        return read_record(record)
    except (UserError, OSError) as error:
        warnings.warn(f"Scored as blank: {error}", stacklevel=1)
        return np.full((record.height, record.width, 3), PAD_VALUE, np.uint8)


def decoding_threads(records: Iterable[Record]) -> int:
    """One a core for images. A video's decoder serves one thread only."""
    return 1 if any(record.frame is not None for record in records) else min(os.cpu_count() or 1, 16)
