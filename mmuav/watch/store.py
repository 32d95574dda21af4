"""The site's records: two files of JSON lines for users, and a database for the page and the queues."""

import json
import logging
import os
import secrets
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from mmuav.errors import UserError

Event = dict[str, Any]
Statement = tuple[str, Sequence[Any]]

log = logging.getLogger(__name__)
_FILES = "files"  # the JSON lines are one more receiver, so a crash cannot leave them behind the database
_UNSAVED = 50_000  # writes held in memory while the disk is full
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA cache_size = -256;
CREATE TABLE IF NOT EXISTS site (id TEXT);
CREATE TABLE IF NOT EXISTS alerts (
    track_id INTEGER PRIMARY KEY, id TEXT UNIQUE, time TEXT, camera TEXT, label TEXT, body TEXT,
    open INTEGER DEFAULT 1, bytes INTEGER DEFAULT 0, mark TEXT
);
CREATE INDEX IF NOT EXISTS with_media ON alerts (track_id, bytes, time) WHERE bytes > 0;
CREATE INDEX IF NOT EXISTS still_open ON alerts (track_id) WHERE open;
CREATE TABLE IF NOT EXISTS queue (receiver TEXT, id TEXT, body TEXT, UNIQUE (receiver, id));
CREATE TABLE IF NOT EXISTS down (camera TEXT PRIMARY KEY);
"""


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def new_event(kind: str, camera: str, **details: Any) -> Event:
    """Its id sorts by time, and is unique even if the clock goes back."""
    now = time.time()
    identity = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime(now))}-{secrets.token_hex(4)}"
    return dict(event=kind, id=identity, time=iso_time(now), camera=camera, **details)


def _append(path: Path, line: bytes) -> None:
    """Once only, and after whatever a crash or a full disk left of an earlier try."""
    with path.open("a+b", buffering=0) as stream:
        size = stream.seek(0, os.SEEK_END)
        stream.seek(max(size - len(line), 0))
        tail = stream.read()
        if tail == line:
            return
        torn = tail.rpartition(b"\n")[2]
        rest = line[len(torn) :] if line.startswith(torn) else b"\n" + line
        while rest:
            rest = rest[stream.write(rest) :]
        os.fsync(stream.fileno())


def _effects(event: Event, body: str) -> list[Statement]:
    match event["event"]:
        case "alert":
            values = [*(event[key] for key in ("track_id", "id", "time", "camera", "label")), body]
            return [("INSERT INTO alerts (track_id, id, time, camera, label, body) VALUES (?, ?, ?, ?, ?, ?)", values)]
        case "change" | "end":
            values = [event["label"], event["event"] != "end", event["alert"]]
            return [("UPDATE alerts SET label = ?, open = ? WHERE id = ?", values)]
        case "down":
            return [("INSERT OR IGNORE INTO down VALUES (?)", [event["camera"]])]
        case _:
            return [("DELETE FROM down WHERE camera = ?", [event["camera"]])]


class Store:
    """Writes that the disk refuses wait in memory, in order, and are tried again with each later one."""

    def __init__(self, out: Path) -> None:
        self.out = out
        self.fault: str | None = None
        self._lock = threading.RLock()
        self._unsaved: deque[Callable[[], None]] = deque(maxlen=_UNSAVED)
        out.mkdir(parents=True, exist_ok=True)
        self._claim = FileLock(out / "watch.lock", thread_local=False)
        try:
            self._claim.acquire(blocking=False)
            self._database = sqlite3.connect(out / "watch.db", check_same_thread=False)
            self._database.row_factory = sqlite3.Row
            self._database.executescript(_SCHEMA)
            self._commit([("INSERT INTO site SELECT ? WHERE NOT EXISTS (SELECT 1 FROM site)", [secrets.token_hex(3)])])
        except Timeout:
            raise UserError(f"{out} is in use by another `mmuav watch`. Give each its own `out`.") from None
        except sqlite3.DatabaseError as error:
            self._claim.release()
            raise UserError(f"{out / 'watch.db'}: {error}") from error
        self.site_id = self.query("SELECT id FROM site")[0][0]
        self.alert_count = self.query("SELECT max(track_id) FROM alerts")[0][0] or 0
        for event in self.queued(_FILES):
            self._save(lambda event=event: self._write_line(event))  # type: ignore[misc]

    def close(self) -> None:
        with self._lock:
            self.flush()
            self._database.close()
            self._claim.release()

    def query(self, sql: str, *values: Any) -> list[sqlite3.Row]:
        with self._lock:
            return self._database.execute(sql, values).fetchall()

    def change(self, sql: str, *values: Any) -> None:
        self._save(lambda: self._commit([(sql, values)]))

    def new_track_id(self) -> int:
        with self._lock:
            self.alert_count += 1
            return self.alert_count

    def record(self, event: Event, receivers: Sequence[str] = ()) -> None:
        """The event and its place in each receiver's queue are saved as one."""
        body = json.dumps(event)
        queued = [("INSERT INTO queue VALUES (?, ?, ?)", [name, event["id"], body]) for name in (_FILES, *receivers)]
        self._save(lambda: self._commit([*_effects(event, body), *queued]), lambda: self._write_line(event))

    def queued(self, receiver: str) -> list[Event]:
        rows = self.query("SELECT body FROM queue WHERE receiver = ? ORDER BY rowid", receiver)
        return [json.loads(row["body"]) for row in rows]

    def dequeue(self, receiver: str, event: Event) -> None:
        self.change("DELETE FROM queue WHERE receiver = ? AND id = ?", receiver, event["id"])

    def flush(self) -> None:
        with self._lock:
            try:
                while self._unsaved:
                    self._unsaved[0]()
                    self._unsaved.popleft()
                self.fault = None
            except (OSError, sqlite3.DatabaseError) as error:
                if not self.fault:
                    log.error("%s: %s. Records wait in memory.", self.out, error)
                self.fault = str(error)

    def _save(self, *writes: Callable[[], None]) -> None:
        with self._lock:
            self._unsaved.extend(writes)
            self.flush()

    def _commit(self, statements: Sequence[Statement]) -> None:
        with self._database:
            for sql, values in statements:
                self._database.execute(sql, values)

    def _write_line(self, event: Event) -> None:
        name = "alerts.jsonl" if event["event"] == "alert" else "events.jsonl"
        _append(self.out / name, f"{json.dumps(event)}\n".encode())
        self._commit([("DELETE FROM queue WHERE receiver = ? AND id = ?", [_FILES, event["id"]])])
