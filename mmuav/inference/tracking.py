"""Tracks for tiny, fast objects. Their boxes need not overlap between frames, so matching is by distance."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from mmuav.io.drawing import magnify
from mmuav.structures.detections import Detections

_CROP = 128
_FIRST_STEP = 0.06  # of the frame's long side: how far an object of unknown speed may move in 1/30 s
_FRAME = 1 / 30
_STRAIGHT = 1.0  # seconds between frames, past which a drone's last velocity says nothing of its next place
_SURE = 3  # times the threshold, from which a score counts in full
_CLEAR, _ALWAYS_CLEAR = 1.5, 0.5  # times the threshold, and outright: a score that needs no movement to be believed
_AT_REST = 0.1  # the weight of one that does, and has none
_MOST_FAINT = 64  # tracks, past which a weak detection starts none


@dataclass
class Track:
    """`first` and `last` are a frame number and its time. `velocity` is in pixels a second, once known.

    `id` is 0 until it is first shown. It has `travelled` once its centre has left the place of its first box.
    """

    id: int
    box: np.ndarray
    votes: np.ndarray
    first: tuple[int, float]
    last: tuple[int, float]
    velocity: np.ndarray | None = None
    origin: np.ndarray | None = None
    travelled: bool = False
    hits: int = 0
    evidence: float = 0.0
    confirmed: tuple[int, float] | None = None
    best_score: float = 0.0
    best_crop: np.ndarray = field(default_factory=lambda: np.zeros(0))

    @property
    def label(self) -> int:
        return int(self.votes.argmax())


@dataclass
class Step:
    """One frame's outcome: `found` with each label decided over its track, and the tracks that changed state."""

    found: Detections
    track_ids: list[int]
    confirmed: list[Track]
    ended: list[Track]


def _centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def _sides(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).max(-1, initial=1)


class Tracker:
    """Every detection starts or continues a track, which is shown while it scores `score_thr` or once it is confirmed.

    A track is confirmed when its weighted scores add up to `confirm`, less a little for each frame missed. Until it is
    first shown, a miss halves its sum. It ends after `patience` seconds unseen, or a fifth of that if never
    confirmed.
    """

    def __init__(
        self,
        classes: int,
        score_thr: float,
        confirm: float = 3.0,
        patience: float = 2.0,
        ids: Iterator[int] | None = None,
    ) -> None:
        self.classes, self.score_thr, self.confirm, self.patience = classes, score_thr, confirm, patience
        self.tracks: list[Track] = []
        self._ids, self._shape, self._seconds = ids or itertools.count(1), (), 0.0
        self._last_step = 0.0

    def sibling(self) -> Tracker:
        """A new tracker with the same settings, whose ids never clash with this one's."""
        return Tracker(self.classes, self.score_thr, self.confirm, self.patience, self._ids)

    def finish(self) -> list[Track]:
        ended, self.tracks = [track for track in self.tracks if track.confirmed], []
        return ended

    def _costs(self, found: Detections, seconds: float, step: float) -> np.ndarray:
        """[tracks, detections]: distance from where the track should be, in units of how far it may be."""
        costs = np.zeros((len(self.tracks), len(found)))
        centres, sides = _centres(found.boxes), _sides(found.boxes)
        for row, track in zip(costs, self.tracks):
            elapsed, side = seconds - track.last[1], _sides(track.box)
            expected, frames = _centres(track.box), max(elapsed, step, _FRAME) / _FRAME
            if track.velocity is None or step > _STRAIGHT:
                reach = side + _FIRST_STEP * max(self._shape) * np.sqrt(frames)
            else:
                expected = expected + track.velocity * elapsed
                reach = side + 0.015 * max(self._shape) * np.sqrt(frames) + 0.7 * np.hypot(*track.velocity) * elapsed
            row[:] = np.hypot(*(centres - expected).T) / reach
            row[np.maximum(sides / side, side / sides) > 3] = np.inf
        return costs

    def _pair(self, costs: np.ndarray, strong: np.ndarray) -> dict[int, Track]:
        """Strong detections choose first, and confirmed tracks before new ones; then the nearest pair wins."""
        paired: dict[int, Track] = {}
        rows, columns = np.nonzero(costs < 1)
        doubt, taken = np.array([(not track.confirmed) + (not track.id) for track in self.tracks], int), set()
        for at in np.lexsort((costs[rows, columns] + 0.5 * doubt[rows], ~strong[columns])):
            if rows[at] not in taken and columns[at] not in paired:
                taken.add(rows[at])
                paired[int(columns[at])] = self.tracks[rows[at]]
        return paired

    def update(self, found: Detections, image: np.ndarray, frame: int, seconds: float) -> Step:
        """`found` must be merged across classes. A change of frame size ends every track."""
        afresh = image.shape[:2] != self._shape
        ended = self.finish() if afresh else []
        self._shape, step, self._seconds = image.shape[:2], seconds - self._seconds, seconds
        usual_step = min(step, max(self.patience, 3 * self._last_step))  # a stall is not the frame rate
        self._last_step = 0 if afresh else step
        alive = []
        for track in self.tracks:
            # However slow the frames come, a track that was seen in the last one is still there.
            unseen = seconds - track.last[1] - usual_step
            if unseen <= self.patience * (1 if track.confirmed else 0.2):
                alive.append(track)
            elif track.confirmed:
                ended.append(track)
        self.tracks, strong = alive, found.scores >= self.score_thr
        paired = self._pair(self._costs(found, seconds, step), strong)
        for index in range(len(found)):
            if index not in paired and (strong[index] or len(self.tracks) < _MOST_FAINT):
                now = (frame, seconds)
                paired[index] = Track(0, found.boxes[index], np.zeros(self.classes), now, now)
                self.tracks.append(paired[index])
        for index, track in paired.items():
            self._extend(track, found[index : index + 1], frame, seconds)
        for track in self.tracks:
            if track.last[0] != frame:
                track.evidence = max(track.evidence - self.score_thr / 2, 0) if track.id else track.evidence / 2
        confirmed = [track for track in paired.values() if not track.confirmed and track.evidence >= self.confirm]
        for track in confirmed:
            track.confirmed = track.last
        shown = np.array([i for i in sorted(paired) if strong[i] or paired[i].confirmed], np.int64)
        for index in shown:
            self._show(paired[index], float(found.scores[index]), image)
        labels = np.array([paired[index].label for index in shown], np.int64)
        voted = Detections(found.boxes[shown], found.scores[shown], labels, found.truncated)
        return Step(voted, [paired[index].id for index in shown], confirmed, ended)

    def _weight(self, score: float, travelled: bool) -> float:
        """Insects score middling while they move, and twigs and clouds while they do not."""
        weight = score / max(min(_SURE * self.score_thr, 1), score)
        if travelled or score >= min(_CLEAR * self.score_thr, _ALWAYS_CLEAR):
            return weight
        return _AT_REST * weight * (score >= self.score_thr)

    def _extend(self, track: Track, one: Detections, frame: int, seconds: float) -> None:
        box, score, elapsed = one.boxes[0], float(one.scores[0]), seconds - track.last[1]
        if elapsed > 0:
            velocity = (_centres(box) - _centres(track.box)) / elapsed
            track.velocity = velocity if track.velocity is None else (track.velocity + velocity) / 2
        track.origin = _centres(box) if track.origin is None else track.origin
        track.travelled |= bool(np.hypot(*(_centres(box) - track.origin)) > _sides(box))
        track.box = box
        track.last = (frame, seconds)
        track.hits += 1
        track.evidence += score * self._weight(score, track.travelled)
        track.votes[one.labels[0]] += score

    def _show(self, track: Track, score: float, image: np.ndarray) -> None:
        track.id = track.id or next(self._ids)
        if score > track.best_score:
            track.best_score = score
            track.best_crop = magnify(image, track.box, _CROP)
