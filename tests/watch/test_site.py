import random
import socket
from pathlib import Path

import pytest
from helpers import ROOT, refusal, write
from watch.rig import ENCODED, PASSWORD, rectangle_detector, service_of, write_site

from mmuav.errors import UserError
from mmuav.watch.service import Service
from mmuav.watch.site import read_site, slug

GOOD = "out: records\ncameras:\n  gate:\n    url: rtsp://me:s3cret@127.0.0.1:9/1\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD + "webhok: http://127.0.0.1/s3cret\n", "site.yaml:5: unknown key `webhok`. Did you mean `webhook`?"),
        (GOOD + "    zone: []\n", "site.yaml:5: cameras.gate: unknown key `zone`"),
        (GOOD + "  gate:\n    url: rtsp://127.0.0.1/2\n", "site.yaml:5: cameras: `gate` is given twice"),
        (GOOD + "    masks: [[[0, 0], [640, 0], [640, 50]]]\n", ":5: cameras.gate.masks: a point is two fractions"),
        (GOOD + "    masks: [[0, 0], [1, 0], [1, 1]]\n", "expected a list of polygons"),
        (GOOD + "    zones: [[[0, 0], [0.5, 0.5], [1, 1]]]\n", "lie on one line"),
        (GOOD + "port: 80 80\n", ":5: port: expected a number from 0 to 65535"),
        (GOOD + "keep:\n  days: 0,5\n", ":6: keep.days: expected a number"),
        (GOOD + "listen: 0.0.0.0\n", ":5: listen: a page that others can reach needs a `password`"),
        (GOOD + "hostnames: [drones.example]\n", "needs a `password`"),
        (GOOD + "password: ${NOT_SET}\n", ":5: password: the environment variable NOT_SET is not set"),
        (GOOD + "mqtt: http://me:s3cret@127.0.0.1\n", ":5: mqtt: expected mqtt://HOST"),
        (GOOD + "\tport: 1\n", "site.yaml:5: not valid YAML"),
        (GOOD.replace("rtsp://", ""), ":4: cameras.gate.url: neither a video file nor an address"),
        (GOOD.replace("rtsp", "ftp"), "ftp:// is not a kind of stream"),
        (GOOD.replace("url: ", ""), "cameras.gate: expected lines of `key: value` with the keys url"),
        ("out: a\ncameras: {gate: {url: rtsp://me:a,s3cret@127.0.0.1}}", ":2: cameras.gate: a key has no value"),
        ("out: a\ncameras: {gate: {url: rtsp://me:s3cret@127.0.0.1/?a=[1]}}", "put URLs in 'quotes'"),
        (GOOD.replace("out: records\n", ""), "`out` is missing"),
        ("out: a\ncameras: {}", "name at least one camera"),
        ("# nothing\n", "the file is empty"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_no_secret(text, message):
    said = refusal("watch", write(Path("site.yaml"), text))
    assert message in said and "s3cret" not in said


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_are_read_as_written(encoding, tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", PASSWORD)
    text = "out: ../é\npassword: 0123\nwebhook:\ncameras:\n  no:\n    url: rtsp://me:${SECRET}@127.0.0.1/1\n"
    site = read_site(write(tmp_path / "etc/site.yaml", text.replace("\n", "\r\n").encode(encoding)))
    assert (site.out.resolve(), site.password, site.webhook) == (tmp_path / "é", "0123", None)
    assert site.cameras["no"].source.address.reveal() == f"rtsp://me:{ENCODED}@127.0.0.1/1"
    assert "0123" not in repr(site.cameras) and ENCODED not in repr(site)


def test_the_example_is_valid(monkeypatch):
    for name in ("GATE_PASSWORD", "MQTT_PASSWORD"):
        monkeypatch.setenv(name, "x")
    site = read_site(ROOT / "docs/watch/site.yaml")
    assert site.cameras["gate"].regions.masks and site.listen == "127.0.0.1"


def test_mangled_files_are_read_or_refused_without_their_secret():
    rng, text = random.Random(0), GOOD + "    zones: [[[0, 0], [1, 0], [1, 1]]]\nkeep: {days: 3}\n"
    for _ in range(400):
        place = rng.randrange(len(text))
        mangled = text[:place] + rng.choice(["", *"\n\t\0 :,[]{}&*!'#-"]) + text[place + rng.randrange(2) :]
        try:
            assert read_site(write(Path("site.yaml"), mangled)).cameras
        except UserError as error:
            assert "site.yaml" in str(error) and "s3cret" not in str(error)


def test_names_stay_apart_in_topics_and_file_names():
    names = ["gate", "Gate", "gate/#", "gate+", "大门", "后门", "..", "x" * 300]
    assert len({slug(name) for name in names}) == len(names) and slug("north-2") == "north-2"
    assert all(slug(name).isascii() and not set(slug(name)) & set("/#+.") for name in names)


def test_clashes_are_refused():
    cameras = dict(gate="rtsp://127.0.0.1:9/1")
    with pytest.raises(UserError, match=r"\['UAV'\].*\['drone', 'bird'\]"):
        service_of(cameras, classes=["UAV"])
    first = service_of(cameras)
    with pytest.raises(UserError, match="in use by another"):
        Service(first.site, rectangle_detector())
    first.store.close()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot listen" in refusal("watch", write_site(cameras, port=taken.getsockname()[1]))
