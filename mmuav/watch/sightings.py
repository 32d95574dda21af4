"""From tracks to objects: which deserve an alert, and when each has changed class or gone."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from mmuav.inference.tracked import Tracked
from mmuav.watch.nuisances import Lighting, is_burnt_in_text
from mmuav.watch.regions import Regions
from mmuav.watch.site import Timers

STEADY = 4  # frames in a row. An insect near the lens crosses the picture in three or fewer
FLICKERING = 12  # frames, for an object that the model keeps losing and finding again in the same place
_BLINK = 2  # frames for which it may be lost
_NEAR = 0.01  # of the picture's long side, beyond the object's own size
_RESTING = 0.5  # seconds in one place
_LONGEST_HOLD = 5.0  # seconds, or a flashing light would hold back every alert
_CLASS_SETTLED = 1.0  # seconds


@dataclass(eq=False)
class Sighting:
    """One object. Times are the frames' seconds. It has stayed near `place` since `arrived`.

    `run` counts its frames in a row, and `broken_run` the same across blinks. `on_text` is where it was taken for
    burnt-in text, which holds until it moves away.
    """

    box: np.ndarray
    place: np.ndarray
    first: float
    arrived: float
    seen: float = 0
    score: float = 0
    best_score: float = 0
    label: int = -1
    labelled: float = 0
    run: int = 0
    broken_run: int = 0
    missed: int = 0
    steady: bool = False
    confirmed: bool = False
    on_text: np.ndarray | None = None
    announced_label: int | None = None

    @property
    def alerted(self) -> bool:
        return self.announced_label is not None


def _near(one: np.ndarray, other: np.ndarray, image: np.ndarray) -> bool:
    distance = np.hypot(*(one[:2] + one[2:] - other[:2] - other[2:])) / 2
    return distance <= (one[2:] - one[:2]).max() + _NEAR * max(image.shape)


def _count_frame(sighting: Sighting, box: np.ndarray, image: np.ndarray) -> None:
    if sighting.missed:
        sighting.run = 0
        if sighting.missed > _BLINK or not _near(sighting.box, box, image):
            sighting.broken_run = 0
    sighting.missed = 0
    sighting.run += 1
    sighting.broken_run += 1
    sighting.steady |= sighting.run >= STEADY or sighting.broken_run >= FLICKERING


class Sightings:
    """One connection's objects. One that stood still keeps its identity while hidden, though its track ends."""

    def __init__(self, labels: Collection[int], timers: Timers) -> None:
        self._labels = labels
        self._timers = timers
        self._lighting = Lighting()
        self._tracked: dict[int, Sighting] = {}
        self._hidden: list[Sighting] = []

    def finish(self) -> list[Sighting]:
        ended = [sighting for sighting in (*self._hidden, *self._tracked.values()) if sighting.alerted]
        self._tracked, self._hidden = {}, []
        return ended

    def update(self, result: Tracked, regions: Regions) -> Iterator[tuple[str, Sighting]]:
        """Yields each `alert`, `change` and `end`."""
        image, now = result.frame.image, result.frame.seconds
        yield from (("end", sighting) for sighting in self._retire(result))
        in_view = self._observe(result)
        lighting_changes = self._lighting.is_changing(image, now)
        for sighting in in_view:
            if sighting.alerted:
                if sighting.label != sighting.announced_label and now - sighting.labelled >= _CLASS_SETTLED:
                    sighting.announced_label = sighting.label
                    yield "change", sighting
            elif self._deserves_alert(sighting, image, regions, lighting_changes):
                sighting.announced_label = sighting.label
                yield "alert", sighting

    def _retire(self, result: Tracked) -> list[Sighting]:
        now = result.frame.seconds
        gone: list[Sighting] = []
        for track in result.ended:
            if (sighting := self._tracked.pop(track.id, None)) and sighting.alerted:
                (self._hidden if sighting.seen - sighting.arrived >= _RESTING else gone).append(sighting)
        # A track that was never confirmed ends without a word.
        for track_id, sighting in list(self._tracked.items()):
            if not sighting.confirmed and sighting.missed and now - sighting.seen > self._timers.unseen:
                del self._tracked[track_id]
                self._hidden += [sighting] if sighting.alerted else []
        gone += [sighting for sighting in self._hidden if now - sighting.seen > self._timers.hidden]
        self._hidden = [sighting for sighting in self._hidden if sighting not in gone]
        return gone

    def _identify(self, box: np.ndarray, image: np.ndarray, now: float) -> Sighting:
        for sighting in self._hidden:
            if _near(sighting.box, box, image):
                self._hidden.remove(sighting)
                sighting.confirmed = False
                return sighting
        for track_id, sighting in self._tracked.items():  # it showed for a moment, too short to confirm
            if sighting.alerted and not sighting.confirmed and sighting.seen < now and _near(sighting.box, box, image):
                return self._tracked.pop(track_id)
        return Sighting(box, place=box, first=now, arrived=now)

    def _observe(self, result: Tracked) -> list[Sighting]:
        image, now, in_view = result.frame.image, result.frame.seconds, []
        for track_id, box, score, label in zip(result.track_ids.tolist(), result.boxes, result.scores, result.labels):
            sighting = self._tracked[track_id] = self._tracked.get(track_id) or self._identify(box, image, now)
            if not _near(sighting.place, box, image):
                sighting.place, sighting.arrived = box, now
            if label != sighting.label:
                sighting.label, sighting.labelled = int(label), now
            _count_frame(sighting, box, image)
            sighting.box = box
            sighting.seen = now
            sighting.score = float(score)
            sighting.best_score = max(sighting.best_score, sighting.score)
            in_view.append(sighting)
        for sighting in self._tracked.values():
            if sighting.seen < now:
                sighting.missed += 1
        for track in result.confirmed:
            if track.id in self._tracked:
                self._tracked[track.id].confirmed = True
        return in_view

    def _deserves_alert(self, sighting: Sighting, image: np.ndarray, regions: Regions, lighting_changes: bool) -> bool:
        if not (sighting.confirmed and sighting.steady and sighting.label in self._labels):
            return False
        if lighting_changes and sighting.seen - sighting.first < _LONGEST_HOLD:
            return False
        if not regions.admit(sighting.box, image.shape[1], image.shape[0]):
            return False
        if sighting.on_text is None or not _near(sighting.on_text, sighting.box, image):
            sighting.on_text = sighting.box if is_burnt_in_text(image, sighting.box) else None
        return sighting.on_text is None
