"""Events as MQTT messages, and the states that the broker keeps."""

import json
import logging
import secrets
import threading
import time
from collections.abc import Iterable
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from mmuav.io.urls import Url
from mmuav.watch.notify.discovery import discovery_messages
from mmuav.watch.notify.outbox import Unreachable
from mmuav.watch.site import Timers, slug
from mmuav.watch.store import Event

log = logging.getLogger(__name__)
_KEEP_ALIVE = 20  # seconds


class Broker:
    """Each connection has a new client: paho's own queue would send to a restarted broker before anyone listens."""

    def __init__(self, url: Url, site: str, cameras: Iterable[str], timers: Timers) -> None:
        self.root = f"mmuav/{slug(site)}"
        self.fault: str | None = None
        self._url = url
        self._timers = timers
        self._status = f"{self.root}/status"
        self._retained = {self._status: "online"}
        for camera in cameras:
            self._retained |= discovery_messages(site, self.root, camera)
        self._lock = threading.RLock()
        self._client: Client | None = None
        self._ready_at = 0.0
        self._closed = threading.Event()

    def start(self, backlog: bool) -> None:
        threading.Thread(target=self._stay_connected, args=(backlog,), name="broker", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        if client := self._client:
            self._confirmed(client, client.publish(self._status, "offline", qos=1, retain=True), patience=1)
            client.disconnect()

    def set_camera(self, camera: str, state: str) -> None:
        topic = f"{self.root}/{slug(camera)}/status"
        with self._lock:
            self._retained[topic] = state
            if self._client:
                self._client.publish(topic, state, qos=1, retain=True)

    def send(self, event: Event) -> None:
        topic = f"{self.root}/{slug(event['camera'])}/{event['event']}"
        client = self._client
        self._closed.wait(max(self._ready_at - time.monotonic(), 0))
        if not client or not self._confirmed(client, client.publish(topic, json.dumps(event), qos=1), _KEEP_ALIVE):
            raise Unreachable(f"events wait for {self._url}")

    def _confirmed(self, client: Client, message: Any, patience: float) -> bool:
        deadline = time.monotonic() + patience
        try:
            while not message.is_published() and self._client is client and time.monotonic() < deadline:
                message.wait_for_publish(0.2)
            return message.is_published()
        except RuntimeError:  # the connection has gone
            return False

    def _stay_connected(self, after_gap: bool) -> None:
        delay = self._timers.retry
        while not self._closed.is_set():
            try:
                fault = self._serve(after_gap)
            except OSError as error:
                fault = error.strerror or type(error).__name__
            except UnicodeError:
                fault = "not a valid host name"
            if self._client:
                delay = self._timers.retry
            self._client, after_gap = None, True
            if not self._closed.is_set() and fault != self.fault:
                log.warning("%s: %s", self._url, fault)
            self.fault = fault
            self._closed.wait(delay)
            delay = min(2 * delay, self._timers.longest_retry)

    def _serve(self, after_gap: bool) -> str:
        """One connection, from its start to the cause of its end."""
        url, causes = self._url, ["the connection was lost"]

        def on_connect(client: Client, data: Any, flags: Any, reason: Any, properties: Any) -> None:
            if reason.is_failure:
                causes.append(str(reason))
                return
            log.info("Connected to %s, under %s", url, self.root)
            with self._lock:
                self._ready_at = time.monotonic() + after_gap * self._timers.resubscribe
                self._client, self.fault = client, None
                for topic, payload in self._retained.items():
                    client.publish(topic, payload, qos=1, retain=True)
            client.subscribe(self._status)

        def on_status(client: Client, data: Any, message: Any) -> None:
            # The broker may notice an earlier connection's death, and publish its will, only now.
            if message.payload != b"online" and not self._closed.is_set():
                client.publish(self._status, "online", qos=1, retain=True)

        # A broker drops a client when another comes with the same id.
        client = Client(CallbackAPIVersion.VERSION2, f"mmuav{secrets.token_hex(8)}", reconnect_on_failure=False)
        ended = threading.Event()
        client.on_connect = on_connect
        client.on_message = on_status
        client.on_disconnect = lambda *_: ended.set()
        client.will_set(self._status, "offline", qos=1, retain=True)
        if url.user:
            client.username_pw_set(url.user, url.password)
        if url.scheme == "mqtts":
            client.tls_set()
        client.connect(url.host, url.port or (8883 if url.scheme == "mqtts" else 1883), _KEEP_ALIVE)
        client.loop_start()  # only with its own thread may paho be called from others
        ended.wait()
        client.loop_stop()
        return causes[-1]
