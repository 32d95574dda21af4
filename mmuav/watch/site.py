"""The site file: its keys and their defaults."""

import hashlib
import ipaddress
import re
from dataclasses import dataclass, field, fields
from pathlib import Path

from mmuav.errors import UserError
from mmuav.inference.backends import BACKENDS
from mmuav.inference.frames import Source
from mmuav.inference.sources import expand
from mmuav.io.urls import Url
from mmuav.watch.regions import Regions, checked_polygons
from mmuav.watch.settings import Setting

EVENTS = ("alert", "change", "end", "down", "up")


def slug(name: str) -> str:
    """`name` as it may stand in a file name or an MQTT topic. Names that differ still do."""
    plain = re.sub(r"[^a-z0-9_-]+", "_", name.lower()).strip("_")[:40]
    return plain if plain == name else f"{plain}_{hashlib.sha256(ascii(name).encode()).hexdigest()[:6]}"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Timers:
    """In seconds."""

    silence: float = 5  # without video, after which a camera is down
    retry: float = 0.5  # the first wait after a failure; it doubles up to `longest_retry`
    longest_retry: float = 10
    unseen: float = 2  # after which an object has gone
    hidden: float = 15  # the same for one that was standing still
    before: float = 4  # of video ahead of an alert, at the least
    longest_clip: float = 300
    webhook: float = 60  # for an answer
    resubscribe: float = 5  # that subscribers get to come back to a restarted broker
    sweep: float = 10  # between looks at the disk


@dataclass(frozen=True)
class Keep:
    days: float = 30
    gigabytes: float = 10
    free_gigabytes: float = 0.2


@dataclass(frozen=True)
class CameraSettings:
    source: Source
    regions: Regions = field(default_factory=Regions)


@dataclass(frozen=True)
class Site:
    cameras: dict[str, CameraSettings]
    out: Path
    name: str | None = None
    model: str | None = None
    backend: str = "auto"
    score_thr: float | None = None
    size: int | None = None
    confirm: float = 3.0
    classes: list[str] | None = None
    webhook: Url | None = None
    webhook_events: list[str] = field(default_factory=lambda: list(EVENTS))
    mqtt: Url | None = None
    listen: str = "127.0.0.1"
    port: int | None = None
    password: str | None = field(default=None, repr=False)
    hostnames: list[str] = field(default_factory=list)
    keep: Keep = Keep()
    timers: Timers = Timers()


def _source(name: str, setting: Setting) -> Source:
    text, video = setting.text(), setting.path()
    if video.suffix and len(text) < 200 and video.is_file():
        return Source(str(video), "video", name)
    with setting.blame():
        if text.isdecimal() or text.startswith("/dev/"):
            return Source(text, "live", name)
        if "://" not in text:  # it may be a URL all the same, so it is not shown
            raise UserError("neither a video file nor an address with its scheme, such as rtsp://")
        return Source(expand([text])[0].address, "live", name)


def _camera(name: str, setting: Setting) -> CameraSettings:
    keys = setting.mapping(["url", "zones", "masks"], required=["url"])
    polygons = {}
    for key in keys.keys() - {"url"}:
        points = keys[key].nested()
        with keys[key].blame():
            polygons[key] = checked_polygons(points)
    return CameraSettings(_source(name, keys["url"]), Regions(**polygons))


def _cameras(setting: Setting) -> dict[str, CameraSettings]:
    if not (named := setting.mapping()):
        raise setting.error("name at least one camera")
    return {name: _camera(name, camera) for name, camera in named.items()}


def _url(setting: Setting, *schemes: str) -> Url:
    text = setting.text()
    with setting.blame():
        url = Url(text)
        if url.scheme not in schemes or not url.host:
            raise UserError(f"expected {' or '.join(f'{scheme}://HOST' for scheme in schemes)}")
    return url


def _numbers[Group: (Keep, Timers)](setting: Setting, group: type[Group]) -> Group:
    keys = setting.mapping([entry.name for entry in fields(group)])
    return group(**{key: value.number(0 if key == "free_gigabytes" else 1e-6, 1e6) for key, value in keys.items()})


_READERS = dict(
    cameras=_cameras,
    out=Setting.path,
    name=Setting.text,
    model=lambda setting: str(setting.path()) if setting.path().exists() else setting.text(),
    backend=lambda setting: setting.choice(BACKENDS),
    score_thr=lambda setting: setting.number(0.001, 1),
    size=lambda setting: setting.integer(0, 16384),
    confirm=lambda setting: setting.number(0, 1000),
    classes=lambda setting: [item.text() for item in setting.items()],
    webhook=lambda setting: _url(setting, "http", "https"),
    webhook_events=lambda setting: [item.choice(EVENTS) for item in setting.items()],
    mqtt=lambda setting: _url(setting, "mqtt", "mqtts"),
    listen=Setting.text,
    port=lambda setting: setting.integer(0, 65535),
    password=Setting.text,
    hostnames=lambda setting: [item.text().lower() for item in setting.items()],
    keep=lambda setting: _numbers(setting, Keep),
    timers=lambda setting: _numbers(setting, Timers),
)


def read_site(path: Path, only: tuple[str, ...] = tuple(_READERS)) -> Site:
    """With `only`, other keys keep their defaults, so the secrets that they name need not be set."""
    keys = Setting.of_file(path).mapping(list(_READERS), required=["cameras", "out"])
    values = {key: _READERS[key](setting) for key, setting in keys.items() if key in only}  # type: ignore[operator]
    site = Site(**{"cameras": {}, **values})
    if not site.password and (site.hostnames or not is_loopback(site.listen)):
        raise keys["hostnames" if site.hostnames else "listen"].error("a page that others can reach needs a `password`")
    return site
