"""One receiver's queue, and the thread that empties it."""

import logging
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

from mmuav.watch.site import EVENTS, Timers
from mmuav.watch.store import Event, Store

log = logging.getLogger(__name__)
ATTEMPTS = 10
_LONGEST_QUEUE = 10_000
_HEAD_START = 0.5  # seconds. Events go in order to a prompt receiver, and side by side to a slow one


class Unreachable(Exception):
    """Nothing was handed over. The whole queue waits, for as long as it takes."""


class Refused(Exception):
    """The receiver was there but did not take this event. It alone is tried again, a few times."""


@dataclass
class _Entry:
    event: Event
    attempts: int = 0
    due: float = 0
    sending: bool = False


class Outbox:
    """Delivers at least once: a crash just after a delivery repeats it, with the same `id`.

    Up to `at_once` events are under way to a slow receiver. With one, they keep their order.
    """

    def __init__(
        self,
        name: str,
        send: Callable[[Event], None],
        store: Store,
        timers: Timers,
        kinds: Collection[str] = EVENTS,
        at_once: int = 1,
    ) -> None:
        self.name = name
        self.kinds = kinds
        self.fault: str | None = None
        self.given_up = 0
        self._send = send
        self._store = store
        self._timers = timers
        self._at_once = at_once
        self._changed = threading.Condition()
        self._entries = {event["id"]: _Entry(event) for event in store.queued(name)}
        self._sending = 0
        self._pause = timers.retry
        self._paused_until = 0.0
        self._closed = False

    def __len__(self) -> int:
        return len(self._entries)

    def start(self) -> None:
        threading.Thread(target=self._dispatch, name=self.name, daemon=True).start()

    def put(self, event: Event) -> None:
        with self._changed:
            self._entries[event["id"]] = _Entry(event)
            if len(self._entries) > _LONGEST_QUEUE:
                self._give_up(next(iter(self._entries.values())), "the queue is full")
            self._changed.notify_all()

    def close(self, patience: float = 1) -> None:
        """What is left stays on disk for the next start."""
        with self._changed:
            self._changed.wait_for(lambda: not self._entries or self.fault, patience)
            self._closed = True
            self._changed.notify_all()

    def _next(self) -> _Entry | None:
        with self._changed:
            while not self._closed:
                now = time.monotonic()
                waiting = [entry for entry in self._entries.values() if not entry.sending]
                if not waiting or self._sending >= self._at_once:
                    self._changed.wait()
                elif (wait := max(self._paused_until, min(entry.due for entry in waiting)) - now) > 0:
                    self._changed.wait(wait)
                else:
                    entry = next(entry for entry in waiting if entry.due <= now)
                    entry.sending = True
                    self._sending += 1
                    return entry
        return None

    def _dispatch(self) -> None:
        while entry := self._next():
            delivery = threading.Thread(target=self._deliver, args=(entry,), daemon=True)
            delivery.start()
            delivery.join(_HEAD_START)

    def _deliver(self, entry: _Entry) -> None:
        failure: Exception | None = None
        try:
            self._send(entry.event)
        except (Unreachable, Refused) as error:
            failure = error
        except Exception as error:  # its text may quote the address
            failure = Refused(type(error).__name__)
        with self._changed:
            entry.sending = False
            self._sending -= 1
            if not self._closed:
                self._settle(entry, failure)
            self._changed.notify_all()

    def _settle(self, entry: _Entry, failure: Exception | None) -> None:
        if failure and str(failure) != self.fault:
            log.warning("%s: %s", self.name, failure)
        self.fault = str(failure) if failure else None
        if isinstance(failure, Unreachable):
            self._paused_until = time.monotonic() + self._pause
            self._pause = min(2 * self._pause, self._timers.longest_retry)
            return
        self._pause = self._timers.retry
        entry.attempts += 1
        if not failure:
            self._remove(entry)
        elif entry.attempts < ATTEMPTS:
            entry.due = time.monotonic() + self._timers.retry * 2**entry.attempts
        else:
            self._give_up(entry, str(failure))

    def _give_up(self, entry: _Entry, cause: str) -> None:
        log.error("%s: gave up on event %s: %s", self.name, entry.event["id"], cause)
        self.given_up += 1
        self._remove(entry)

    def _remove(self, entry: _Entry) -> None:
        self._entries.pop(entry.event["id"], None)
        self._store.dequeue(self.name, entry.event)
