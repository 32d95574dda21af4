"""What happens when an object is announced: its files are written, it is recorded, and receivers are told."""

import json
import logging
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from mmuav.inference.tracked import Tracked
from mmuav.io.drawing import colour_of, draw, jpeg, magnify
from mmuav.structures.boxes import intersection
from mmuav.watch.clips import Recorder
from mmuav.watch.media import Media, media_name
from mmuav.watch.notify.outbox import Outbox
from mmuav.watch.sightings import Sighting
from mmuav.watch.store import Event, Store, new_event

log = logging.getLogger(__name__)


def _picture(image: np.ndarray, sighting: Sighting, caption: str) -> np.ndarray:
    """The frame, and beside it the object enlarged, so that even a phone's thumbnail shows it."""
    outlined = draw(image, sighting.box[None], [sighting.label], [caption], insets=0)
    return np.hstack([outlined, magnify(image, sighting.box, image.shape[0], colour_of(sighting.label))])


def _alone_in_frame(result: Tracked, box: np.ndarray) -> np.ndarray:
    """The frame with other detections painted out. A mark says nothing of them, so they must teach nothing."""
    image = result.frame.image.copy()
    for other in result.boxes[~(intersection(box, result.boxes).ravel() > 0)]:
        x1, y1, x2, y2 = np.maximum(other + np.array([-2, -2, 3, 3]), 0).astype(int)
        patch = image[y1:y2, x1:x2]
        corners = patch[[0, -1]][:, [0, -1]]
        patch[:] = cv2.resize(corners, patch.shape[1::-1])
    return image


@dataclass
class _Open:
    alert: Event
    recorder: Recorder


class Alerts:
    """Called by every camera's thread."""

    def __init__(self, store: Store, media: Media, outboxes: Sequence[Outbox], classes: Sequence[str]) -> None:
        self.counts = Counter[tuple[str, str]]()  # by camera and class
        self._store = store
        self._media = media
        self._outboxes = outboxes
        self._classes = classes
        self._open: dict[Sighting, _Open] = {}
        self._in_order = threading.Lock()

    def publish(self, event: Event) -> None:
        outboxes = [outbox for outbox in self._outboxes if event["event"] in outbox.kinds]
        with self._in_order:
            self._store.record(event, [outbox.name for outbox in outboxes])
            for outbox in outboxes:
                outbox.put(event)

    def begin(self, camera: str, sighting: Sighting, result: Tracked, recorder: Recorder) -> None:
        label, image = self._classes[sighting.label], result.frame.image
        alert = new_event("alert", camera, track_id=self._store.new_track_id(), label=label)
        identity = alert["id"]
        has_clip = recorder.start(self._media.path("clip", identity))
        has_picture = self._media.save(
            "picture", identity, jpeg(_picture(image, sighting, f"{label} {sighting.score:.2f}"))
        )
        self._media.save("frame", identity, jpeg(_alone_in_frame(result, sighting.box)))
        alert.update(
            score=round(sighting.best_score, 3),
            box=[round(value, 1) for value in sighting.box.tolist()],
            width=image.shape[1],
            height=image.shape[0],
            image=media_name("picture", identity) if has_picture else None,
            clip=media_name("clip", identity) if has_clip else None,
        )
        self._open[sighting] = _Open(alert, recorder)
        self.publish(alert)
        self.counts[camera, label] += 1
        log.info("%s: %s %.2f, track %d", camera, label, alert["score"], alert["track_id"])

    def change(self, sighting: Sighting) -> None:
        self._follow_up("change", self._open[sighting].alert, label=self._classes[sighting.label])

    def end(self, sighting: Sighting, reason: str) -> None:
        if opened := self._open.pop(sighting, None):
            opened.recorder.stop(self._media.path("clip", opened.alert["id"]))
            seconds = round(sighting.seen - sighting.first, 1)
            self._end(opened.alert, label=self._classes[sighting.label], reason=reason, seconds=seconds)

    def end_abandoned(self) -> None:
        """Those that were open when an earlier process was killed."""
        for row in self._store.query("SELECT body, label FROM alerts WHERE open"):
            self._end(json.loads(row["body"]), label=row["label"], reason="stopped", seconds=None)

    def _end(self, alert: Event, **details: object) -> None:
        self._media.count(alert["id"])
        self._follow_up("end", alert, **details)

    def _follow_up(self, kind: str, alert: Event, **details: object) -> None:
        self.publish(new_event(kind, alert["camera"], alert=alert["id"], track_id=alert["track_id"], **details))
