"""The worst misses and false alarms, as pictures."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mmuav.data.pixels import read_for_scoring
from mmuav.evaluation.scoring import Scores
from mmuav.evaluation.tables import Table
from mmuav.io.drawing import jpeg, magnify
from mmuav.structures.boxes import area

_SHOWN, _SIDE = 12, 160


class Mistake(NamedTuple):
    picture: bytes
    image: str
    label: str
    score: float | None


def _pictures(scores: Scores, table: Table, rows: np.ndarray, values: np.ndarray, colour: tuple) -> Iterator[Mistake]:
    """One for each scene first, so that a long video does not fill the page with one mistake."""
    records = [scores.records[image] for image in table.images[rows[:2000]]]
    firsts = np.unique([record.scene or record.name for record in records], return_index=True)[1]
    for at in sorted(np.r_[np.sort(firsts), np.setdiff1d(np.arange(len(records)), firsts)][:_SHOWN].astype(int)):
        row, record = rows[at], records[at]
        picture = jpeg(magnify(read_for_scoring(record), table.boxes[row], _SIDE, colour))
        score = float(values[row]) if np.isfinite(values[row]) else None
        yield Mistake(picture, record.name, scores.classes[table.labels[row]], score)


def worst_misses(scores: Scores) -> list[Mistake]:
    """Objects not found at the given threshold: the lowest scoring first, and of those the largest."""
    truths, found_at = scores.truths, scores.sweep.found_at
    order = np.lexsort((-area(truths.boxes), found_at))
    missed = order[(found_at[order] < scores.settings.score_thr) & ~truths.crowd[order]]
    return list(_pictures(scores, truths, missed, found_at, (0, 220, 255)))


def worst_false_alarms(scores: Scores) -> list[Mistake]:
    found = scores.sweep.found
    return list(_pictures(scores, found, np.flatnonzero(~scores.sweep.hits), found.scores, (60, 60, 255)))
