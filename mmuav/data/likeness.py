"""Which images look alike: near copies, and frames of one scene."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from mmuav.data.pixels import decoding_threads, read_record
from mmuav.data.records import Record
from mmuav.errors import UserError
from mmuav.io.images import read_image

_SIDE = 16
ALIKE = 0.9  # the correlation from which two thumbnails show one scene
_EXHAUSTIVE = 20_000  # images; beyond it, only those that share a hash are compared


def signature(image: np.ndarray) -> np.ndarray:
    """A unit vector of a thumbnail's detail. Its smooth part is taken out, or every clear sky would match."""
    small = cv2.resize(image, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA).astype(np.float32).mean(2)
    detail = (small - cv2.GaussianBlur(small, (0, 0), 2.0)).ravel()
    return detail / max(float(np.linalg.norm(detail)), 1e-3)


def signatures(records: Sequence[Record]) -> np.ndarray:
    def of(record: Record) -> np.ndarray:
        try:
            # Only JPEG decodes to an eighth by averaging, and in a fraction of the time.
            quick = record.path.lower().endswith((".jpg", ".jpeg")) and min(record.width, record.height) >= 8 * _SIDE
            return signature(read_image(record.path, cv2.IMREAD_REDUCED_COLOR_8) if quick else read_record(record))
        except UserError:
            return np.zeros(_SIDE**2, np.float32)

    with ThreadPoolExecutor(decoding_threads()) as pool:
        return np.array(list(pool.map(of, records)), np.float32).reshape(-1, _SIDE**2)


def _blocks(vectors: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows and columns to compare: all pairs, or for many images those near in the order of a random hash."""
    everything = np.arange(len(vectors))
    if len(vectors) <= _EXHAUSTIVE:
        yield from ((everything[at : at + 1024], everything) for at in range(0, len(vectors), 1024))
        return
    for planes in np.random.default_rng(0).normal(size=(12, _SIDE**2, 32)).astype(np.float32):
        order = np.lexsort((vectors @ planes > 0).T)
        yield from ((order[at : at + 256], order[max(at - 256, 0) : at + 512]) for at in range(0, len(order), 256))


def near_copies(records: Sequence[Record], groups: np.ndarray) -> list[tuple[int, int]]:
    """Each image that nearly repeats one in an earlier group, and the likest of those."""
    vectors = signatures(records)
    partner, likeness = np.zeros(len(vectors), np.int64), np.zeros(len(vectors), np.float32)
    for rows, columns in _blocks(vectors):
        table = (vectors[rows] @ vectors[columns].T) * (groups[rows, None] > groups[columns])
        best = table.argmax(1)
        better = table.max(1) > likeness[rows]
        partner[rows[better]], likeness[rows[better]] = columns[best[better]], table.max(1)[better]
    return [(index, partner[index]) for index in np.flatnonzero(likeness >= ALIKE).tolist()]


def scenes_by_look(vectors: np.ndarray) -> np.ndarray:
    """A scene number for each image: those linked by a chain of likeness share one."""
    from scipy.sparse import coo_array, csgraph

    scenes = np.arange(len(vectors))
    for rows, columns in _blocks(vectors):
        first, second = np.nonzero(vectors[rows] @ vectors[columns].T >= ALIKE)
        links = coo_array((np.ones(len(first)), (scenes[rows[first]], scenes[columns[second]])), (len(scenes),) * 2)
        scenes = csgraph.connected_components(links, directed=False)[1][scenes]
    return scenes
