"""The site's state as Prometheus reads it."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.registry import Collector

from mmuav.watch.service import Service

_OF_CAMERAS = [
    (Gauge, "camera_up", "Whether frames arrive", lambda camera: camera.state == "up"),
    (Gauge, "camera_overloaded", "Whether too few frames are analysed", lambda camera: camera.overloaded),
    (Gauge, "lag_seconds", "From the latest frame's arrival to its result", lambda camera: camera.lag),
    (Counter, "frames_received", "Frames that the camera sent", lambda camera: camera.received.total),
    (Counter, "frames_analysed", "Frames that the model saw", lambda camera: camera.analysed.total),
]
_OF_RECEIVERS = [
    (Gauge, "notifications_waiting", "Events not yet delivered", len),
    (Counter, "notifications_given_up", "Events that were never delivered", lambda outbox: outbox.given_up),
]


class _SiteCollector(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        service = self._service
        groups: list = [
            ("camera", service.cameras.values(), _OF_CAMERAS),
            ("receiver", service.outboxes, _OF_RECEIVERS),
        ]
        for label, parts, metrics in groups:
            for kind, name, meaning, read in metrics:
                family = kind(f"mmuav_{name}", meaning, labels=[label])
                for part in parts:
                    family.add_metric([part.name], float(read(part)))
                yield family
        alerts = Counter("mmuav_alerts", "Alerts since the start", labels=["camera", "label"])
        for camera in service.cameras:
            for label in service.classes:
                alerts.add_metric([camera, label], service.alerts.counts[camera, label])
        yield alerts


def registry_of(service: Service) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_SiteCollector(service))
    ProcessCollector(registry=registry)
    return registry
