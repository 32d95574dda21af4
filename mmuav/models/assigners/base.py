"""What our heads ask of an assigner: first where to predict boxes, and then which of those are positives."""

from typing import NamedTuple

from torch import Tensor

from mmuav.models.assigners.grid import Grid
from mmuav.models.samples import GroundTruth


class Candidates(NamedTuple):
    """The `points` [P] worth a box, sorted. A sparse assigner adds its (object, candidate) pairs, [K] each."""

    points: Tensor
    objects: Tensor | None = None
    rows: Tensor | None = None


class Predictions(NamedTuple):
    """At the candidates, with no gradient: `logits` [P, C], `boxes` [P, 4], `centres` [P, 2] and `strides` [P, 1]."""

    logits: Tensor
    boxes: Tensor
    centres: Tensor
    strides: Tensor


class Positives(NamedTuple):
    """[N] each: the candidate's row, its object, and its weight, which is also its class's target score.

    The candidates at `ignored` rows are not background either.
    """

    rows: Tensor
    objects: Tensor
    weights: Tensor
    ignored: Tensor | None = None


class Assigner:
    def candidates(self, grid: Grid, truth: GroundTruth) -> Candidates:
        raise NotImplementedError

    def assign(self, grid: Grid, truth: GroundTruth, candidates: Candidates, predicted: Predictions) -> Positives:
        raise NotImplementedError
