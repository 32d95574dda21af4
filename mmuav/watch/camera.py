"""One camera, watched: a thread keeps it connected, and another looks at its newest frame whenever it has a turn."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor

from mmuav.errors import UserError
from mmuav.inference.detector import Detector
from mmuav.inference.frames import Frame
from mmuav.inference.tracked import Tracked
from mmuav.watch.alerts import Alerts
from mmuav.watch.connection import Connection, read_camera
from mmuav.watch.meter import Meter
from mmuav.watch.regions import DrawnRegions
from mmuav.watch.sightings import Sightings
from mmuav.watch.site import Site, slug

log = logging.getLogger(__name__)
_ENOUGH = 10  # frames a second


class Camera:
    """`state` is starting, up or down. `turns` runs its jobs first come, first served, so cameras share alike."""

    def __init__(
        self,
        name: str,
        site: Site,
        detector: Detector,
        turns: Executor,
        alerts: Alerts,
        on_state: Callable[[Camera], None],
    ) -> None:
        self.name = name
        self.regions = DrawnRegions(site.out / "regions" / f"{slug(name)}.json", site.cameras[name].regions)
        self.state = "starting"
        self.cause: str | None = None
        self.latest: Tracked | None = None
        self.lag = 0.0
        self.received = Meter()
        self.analysed = Meter()
        self._site = site
        self._detector = detector
        self._turns = turns
        self._alerts = alerts
        self._on_state = on_state
        self._stop = threading.Event()
        self._connection: Connection | None = None
        self._news: queue.SimpleQueue[Connection | str | None] = queue.SimpleQueue()  # a connection, or why it ended
        self._reader = threading.Thread(target=self._stay_connected, name=f"read {name}", daemon=True)
        self._watcher = threading.Thread(target=self._follow_news, name=f"watch {name}", daemon=True)

    @property
    def overloaded(self) -> bool:
        return self.state == "up" and self.analysed.rate < min(0.7 * self.received.rate, _ENOUGH)

    def start(self) -> None:
        self._reader.start()
        self._watcher.start()

    def stop(self) -> None:
        self._stop.set()
        self._news.put(None)
        if self._connection:
            self._connection.end("stopped")

    def join(self, deadline: float) -> None:
        """The reader may be inside a call that only its time-out ends. It has nothing to save."""
        self._watcher.join()
        self._reader.join(max(deadline - time.monotonic(), 0))

    def _stay_connected(self) -> None:
        source, timers = self._site.cameras[self.name].source, self._site.timers
        delay = timers.retry
        while not self._stop.is_set():
            began = time.monotonic()
            self._news.put(read_camera(source, timers, self._stop, self._opened, self.received.tick))
            if self.state == "up" and time.monotonic() - began > delay:
                delay = timers.retry
            self._stop.wait(delay)
            delay = min(2 * delay, timers.longest_retry)

    def _opened(self, connection: Connection) -> None:
        self._connection = connection
        self._news.put(connection)
        if self._stop.is_set():
            connection.end("stopped")

    def _follow_news(self) -> None:
        while (news := self._news.get()) is not None and not self._stop.is_set():
            if isinstance(news, Connection):
                self._watch(news)
            else:
                self._become("down", news)

    def _become(self, state: str, cause: str | None = None) -> None:
        changed, self.cause = state != self.state, cause
        if changed:
            self.received.restart_rate()  # what came while FFmpeg probed the stream was read in one burst
            self.state = state
            log.info("%s is %s%s", self.name, state, f": {cause}" if cause else "")
            self._on_state(self)

    def _watch(self, connection: Connection) -> None:
        classes = self._detector.classes
        sightings = Sightings([classes.index(name) for name in self._site.classes or classes], self._site.timers)
        try:
            for result in self._results(connection):
                self.latest = result
                self._become("up")
                for kind, sighting in sightings.update(result, self.regions.current):
                    if kind == "alert":
                        self._alerts.begin(self.name, sighting, result, connection.recorder)
                    elif kind == "change":
                        self._alerts.change(sighting)
                    else:
                        self._alerts.end(sighting, "gone")
        except UserError as error:
            connection.end(str(error))
        except Exception as error:  # the camera is shown as down and tried again, and the others go on
            log.exception("%s", self.name)
            connection.end(f"an internal error, {type(error).__name__}")
        for sighting in sightings.finish():
            self._alerts.end(sighting, "stopped" if self._stop.is_set() else "camera down")

    def _results(self, connection: Connection) -> Iterator[Tracked]:
        frames: list[Frame] = []
        tracking = self._detector.track(iter(frames.pop, None), self._site.confirm, self._site.timers.unseen)

        def take_turn() -> Tracked | None:
            if self._stop.is_set() or not (taken := connection.next_frame()):
                return None
            frame, arrived = taken
            frames.append(frame)
            result = next(tracking)
            self.lag = time.monotonic() - arrived
            self.analysed.tick()
            return result

        while connection.wait() and not self._stop.is_set():
            if (result := self._turns.submit(take_turn).result()) is not None:
                yield result
