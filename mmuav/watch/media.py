"""Each alert's files, and how long they are kept."""

import contextlib
import logging
import shutil
import sqlite3
import threading
import time
from pathlib import Path

from mmuav.io.files import replacing
from mmuav.watch.site import Keep
from mmuav.watch.store import Store, iso_time

log = logging.getLogger(__name__)
_NAMES = dict(picture="pictures/{}.jpg", frame="frames/{}.jpg", clip="clips/{}.mp4")
_NEXT_TO_GO = """
SELECT track_id, id FROM alerts INDEXED BY with_media
WHERE bytes > 0 AND track_id > ? AND (? OR time < ?) ORDER BY track_id LIMIT 1
"""


def media_name(kind: str, alert: str) -> str:
    """Under `out`. A picture is for people, and a frame is the same with nothing drawn, for training."""
    return _NAMES[kind].format(alert)


class Media:
    """Only files of recorded alerts are ever deleted. Marks are copies, so they stay."""

    def __init__(self, store: Store, keep: Keep) -> None:
        self.short_of_room = False
        self._store = store
        self._keep = keep
        self._sweeping = threading.Lock()

    def path(self, kind: str, alert: str) -> Path:
        return self._store.out / media_name(kind, alert)

    def save(self, kind: str, alert: str, content: bytes) -> bool:
        """Whether there was room, if need be after the oldest files had gone."""
        for last_try in (False, True):
            try:
                with replacing(self.path(kind, alert)) as stream:
                    stream.write(content)
                return True
            except OSError as error:
                if last_try:
                    log.error("%s: %s", error.filename, error.strerror)
                else:
                    with contextlib.suppress(OSError, sqlite3.DatabaseError):
                        self.sweep(needed=2 * len(content))
        return False

    def count(self, alert: str) -> None:
        """Put a finished alert's files down against the quota."""
        self._store.change("UPDATE alerts SET bytes = ? WHERE id = ?", self._size(alert), alert)

    def _size(self, alert: str) -> int:
        size = 0
        for kind in _NAMES:
            with contextlib.suppress(OSError):
                size += self.path(kind, alert).stat().st_size
        return size

    def sweep(self, needed: int = 0) -> None:
        """Oldest first, by the order of the alerts, which holds whatever the clock did."""
        query, keep = self._store.query, self._keep
        with self._sweeping:
            used = query("SELECT total(bytes) FROM alerts WHERE bytes > 0")[0][0]
            used += sum(self._size(row["id"]) for row in query("SELECT id FROM alerts WHERE open"))
            free = shutil.disk_usage(self._store.out).free
            excess = max(used - keep.gigabytes * 1e9, keep.free_gigabytes * 1e9 - free, needed)
            too_old = iso_time(max(time.time() - keep.days * 86400, 0))
            after = 0
            while rows := query(_NEXT_TO_GO, after, excess > 0, too_old):
                after, alert = rows[0]
                excess -= self._size(alert)
                for kind in _NAMES:
                    with contextlib.suppress(OSError):
                        self.path(kind, alert).unlink()
                self._store.change("UPDATE alerts SET bytes = 0 WHERE id = ?", alert)
            self.short_of_room = excess > 0
        self._store.flush()
