"""A site's parts, put together, started and stopped."""

import functools
import os
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Any, Self

from mmuav.errors import UserError
from mmuav.inference.detector import Detector
from mmuav.watch.alerts import Alerts
from mmuav.watch.camera import Camera
from mmuav.watch.marks import Marks
from mmuav.watch.media import Media
from mmuav.watch.notify.mqtt import Broker
from mmuav.watch.notify.outbox import Outbox
from mmuav.watch.notify.webhook import post
from mmuav.watch.site import Site
from mmuav.watch.store import Store, new_event


def _frames_at_once(site: Site) -> int:
    return max(min(len(site.cameras), os.process_cpu_count() or 1), 1)


def site_detector(site: Site) -> Detector:
    return Detector(site.model, site.score_thr, size=site.size, backend=site.backend, streams=_frames_at_once(site))


class Service:
    """Watches from entering until leaving."""

    def __init__(self, site: Site, detector: Detector) -> None:
        if unknown := [name for name in site.classes or () if name not in detector.classes]:
            raise UserError(f"`classes` names {unknown}, but the model's classes are {detector.classes}")
        self.site = site
        self.classes = detector.classes
        self.store = Store(site.out)
        self.name = site.name or f"site-{self.store.site_id}"
        self.media = Media(self.store, site.keep)
        self.marks = Marks(site.out, detector.classes)
        self.outboxes = []
        if site.webhook:
            send = functools.partial(post, site.webhook, site.timers.webhook)
            self.outboxes.append(Outbox("webhook", send, self.store, site.timers, site.webhook_events, at_once=16))
        self.broker = Broker(site.mqtt, self.name, site.cameras, site.timers) if site.mqtt else None
        if self.broker:
            self.outboxes.append(Outbox("mqtt", self.broker.send, self.store, site.timers))
        self.alerts = Alerts(self.store, self.media, self.outboxes, detector.classes)
        self._turns = ThreadPoolExecutor(_frames_at_once(site), "detect")
        self.cameras = {
            name: Camera(name, site, detector, self._turns, self.alerts, self._announce) for name in site.cameras
        }
        self._announced_down = {row["camera"] for row in self.store.query("SELECT camera FROM down")}
        self._stop = threading.Event()
        self._parts = ExitStack()

    def __enter__(self) -> Self:
        self._parts.callback(self.store.close)
        if self.broker:
            self.broker.start(backlog=bool(self.store.queued("mqtt")))
            self._parts.callback(self.broker.close)
        for outbox in self.outboxes:
            outbox.start()
            self._parts.callback(outbox.close)
        self.alerts.end_abandoned()
        sweeper = threading.Thread(target=self._keep_sweeping, name="sweep", daemon=True)
        sweeper.start()
        self._parts.callback(sweeper.join)
        self._parts.enter_context(self._turns)
        for camera in self.cameras.values():
            camera.start()
        return self

    def __exit__(self, *failure: object) -> None:
        self._stop.set()
        for camera in self.cameras.values():
            camera.stop()
        deadline = time.monotonic() + 0.5
        for camera in self.cameras.values():
            camera.join(deadline)
        self._parts.close()

    def _keep_sweeping(self) -> None:
        while not self._stop.is_set():
            with suppress(OSError, sqlite3.DatabaseError):  # the disk has gone, which the store reports
                self.media.sweep()
            self._stop.wait(self.site.timers.sweep)

    def _announce(self, camera: Camera) -> None:
        """Once an outage, even across a restart. A camera that simply starts is no news."""
        if self.broker:
            self.broker.set_camera(camera.name, camera.state)
        if camera.state == "down" and camera.name not in self._announced_down:
            self._announced_down.add(camera.name)
            self.alerts.publish(new_event("down", camera.name, reason=camera.cause))
        elif camera.state == "up" and camera.name in self._announced_down:
            self._announced_down.remove(camera.name)
            self.alerts.publish(new_event("up", camera.name))

    def health(self) -> dict[str, Any]:
        cameras: list[dict[str, Any]] = [
            dict(
                name=camera.name,
                state=camera.state,
                cause=camera.cause,
                received_rate=round(camera.received.rate, 1),
                analysed_rate=round(camera.analysed.rate, 1),
                lag=round(camera.lag, 3),
                overloaded=camera.overloaded,
            )
            for camera in self.cameras.values()
        ]
        problems = [f"{camera['name']} is down." for camera in cameras if camera["state"] == "down"]
        if slowed := [camera["analysed_rate"] for camera in cameras if camera["overloaded"]]:
            problems.append(
                f"Overloaded: {len(slowed)} of {len(cameras)} cameras skip many frames, down to {min(slowed):g} "
                "frames/s. Alerts come later, and fast objects may be missed."
            )
        problems += [f"{box.name}: {box.fault}; {len(box)} waiting." for box in self.outboxes if box.fault]
        if self.broker and self.broker.fault:
            problems.append(f"mqtt: {self.broker.fault}")
        if self.store.fault:
            problems.append(f"Records cannot be saved: {self.store.fault}")
        if self.media.short_of_room:
            problems.append("There is no room under `keep` for pictures and clips, so even the newest are deleted.")
        watching = any(camera["state"] == "up" for camera in cameras)
        status = "down" if not watching else "degraded" if problems else "ok"
        return dict(status=status, problems=problems, cameras=cameras, alerts=self.store.alert_count)
