"""The page in Chromium, and what its server refuses."""

import json
import re
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from helpers import write_video
from playwright.sync_api import expect, sync_playwright
from prometheus_client.parser import text_string_to_metric_families
from watch.rig import BOX, free_port, program, records, scene, service_of, until

from mmuav.data.reading import read_corpus
from mmuav.watch.page.app import PAGE_LENGTH, create_app
from mmuav.watch.page.server import listening_socket, serving
from mmuav.watch.store import new_event

NAME = "<img src=x onerror=alert(1)> \"gate\" & 'é'"
NOWHERE = dict(gate=f"rtsp://127.0.0.1:{free_port()}/1")
BIRD = [200, 150, 214, 160]


@contextmanager
def phone(service):
    expect.set_options(timeout=60_000)
    with serving(create_app(service), listening_socket(service.site)) as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), timeout=120_000)
        login = dict(username="any", password=service.site.password)
        page = browser.new_page(base_url=address, viewport=dict(width=360, height=740), http_credentials=login)
        page.set_default_timeout(60_000)
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert not errors


def test_an_operator_on_a_phone(camera):
    gate, hevc = camera(scene(BOX)), camera(scene(BIRD, label=1), codec="libx265")
    cameras = {NAME: gate.url, "roof": hevc.url, "shed": NOWHERE["gate"]}
    with service_of(cameras, password="pässword") as service, phone(service) as page:
        until(lambda: len(records("out")) >= 2)
        hevc.unplug()
        page.goto("/")
        card = page.locator(".camera").first
        expect(card.locator("h2")).to_have_text(f"{NAME} up")
        expect(card.locator("img")).to_have_js_property("naturalWidth", 320)
        expect(page.get_by_role("status")).to_contain_text("shed is down")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

        card.get_by_text("Draw a mask").click()
        size = card.locator("svg").bounding_box()
        for x, y in [(0.5, 0.01), (0.99, 0.01), (0.99, 0.5)]:
            card.locator("svg").click(position=dict(x=x * size["width"], y=y * size["height"]))
        card.get_by_text("Save").click()
        (mask,) = until(lambda: service.cameras[NAME].regions.current.masks)
        assert np.allclose(mask, [[0.5, 0], [1, 0], [1, 0.5]], atol=0.01)
        page.reload()
        card.locator("polygon.masks").wait_for()
        card.get_by_text("Erase one").click()
        card.locator("svg").click(position=dict(x=0.9 * size["width"], y=0.1 * size["height"]))
        card.get_by_text("Save").click()
        until(lambda: not service.cameras[NAME].regions.current.masks)

        gate.image = scene(BOX, [20, 200, 32, 210])
        expect(page.get_by_role("link", name=re.compile(r"\d+ new"))).to_be_visible()
        gate.unplug()
        until(lambda: len(records("out", "end")) == len(records("out")))
        page.get_by_role("link", name="Alerts").click()
        drone, bird = (page.locator(".alert", has_text=f"1.00 on {name}").last for name in (NAME, "roof"))
        for alert in (drone, bird):
            alert.get_by_text("Clip", exact=True).click()
            expect(alert.locator("img")).to_have_js_property("naturalHeight", 240)
        expect(drone.locator("video")).to_have_js_property("videoWidth", 320)
        expect(bird.get_by_text("Download the clip")).to_be_visible()
        if not page.evaluate("""new Audio().canPlayType('video/mp4; codecs="hvc1.1.6.L93.B0"')"""):
            expect(bird.get_by_text("cannot play")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

        for alert, verdict in ((drone, "False"), (bird, "It is: drone")):
            alert.get_by_role("button", name=verdict).click()
            expect(alert.locator("[aria-pressed=true]")).to_have_text(verdict)
        page.get_by_label("Camera").select_option(NAME)
        page.get_by_role("button", name="Filter").click()
        expect(bird).to_have_count(0)
        expect(drone.locator("[aria-pressed=true]")).to_have_text("False")
    marked = [record for split in read_corpus("out/marks").splits.values() for record in split]
    assert sorted(record.labels.tolist() for record in marked) == [[], [0]]
    assert np.allclose(np.concatenate([record.boxes for record in marked]), [BIRD], atol=2)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "127.0.0.1:8642", "Origin": "http://127.0.0.1:8642"}, 200),
        ({"Host": "[::1]:8642"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://localhost:81"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_other_sites_are_refused(headers, status):
    service = service_of(NOWHERE)
    client = create_app(service).test_client()
    assert client.put("/regions?camera=gate", json=dict(zones=[], masks=[]), headers=headers).status_code == status
    assert client.get("/alerts", headers=headers).status_code == status
    service.store.close()


def test_every_address_needs_the_password():
    service = service_of(NOWHERE, password="s3cret", hostnames=["drones.example"])
    app = create_app(service)
    paths = [re.sub(r"<[^>]*kind>|<[^>]*>", "clip", rule.rule) for rule in app.url_map.iter_rules()]
    for login in (None, ("me", ""), ("s3cret", "s3cre"), ("me", "é")):
        assert {app.test_client().get(path, auth=login).status_code for path in paths} == {401}
    assert app.test_client().get("/", auth=("me", "s3cret"), headers=dict(Host="drones.example")).status_code == 200
    service.store.close()


def test_filters_and_pages():
    service = service_of(NOWHERE)
    for number in range(1, 61):
        alert = new_event("alert", "ab"[number % 2], track_id=number, label=service.classes[number % 3 == 0], score=1)
        service.store.record(alert | dict(id=f"n{number}", time=f"2027-01-05T10:{number - 1:02}:00.000+00:00"))
    client = create_app(service).test_client()

    def shown(query):
        return [int(number) for number in re.findall(r"/alerts/n(\d+)/mark", client.get(f"/alerts?{query}").text)]

    assert shown("camera=&label=") == list(range(60, 60 - PAGE_LENGTH, -1)) and shown("before=3") == [2, 1]
    assert shown("camera=a&label=bird&since=2027-01-05T10:11&until=2027-01-05T11:29%2B01:00") == [24, 18, 12]
    assert shown("camera=' OR ''='") == [] and client.get("/alerts?since=noon").status_code == 400
    assert "/alerts?camera=a&amp;before=14" in client.get("/alerts?camera=a").text
    service.store.close()


def test_marks_health_metrics_and_bad_requests(tmp_path):
    frame = scene(BOX)
    frame[150:160, 200:214] = 250
    cameras = dict(gate=write_video(tmp_path / "two.mp4", [frame] * 900))
    with service_of(cameras, classes=["drone"]) as service:
        client = create_app(service).test_client()
        (alert,) = until(lambda: records("out"))
        assert client.get("/health").json["cameras"][0]["state"] == "up"
        until(lambda: service.alerts.counts)
        families = text_string_to_metric_families(client.get("/metrics").text)
        metrics = {family.name: [sample.value for sample in family.samples] for family in families}
        assert metrics["mmuav_alerts"] == [1, 0] and metrics["mmuav_frames_analysed"][0] >= 4

        def mark(verdict):
            return client.put(f"/alerts/{alert['id']}/mark", json=dict(mark=verdict)).status_code

        label = Path(f"out/marks/labels/train/{alert['id']}.txt")
        assert mark("bird") == 200 and label.read_text().startswith("1 0.331")
        assert mark("") == 200 and label.read_text() == ""
        assert len(service.cameras["gate"]._detector(f"out/marks/images/train/{alert['id']}.jpg")) == 1  # not the bird
        assert [mark(verdict) for verdict in ("kite", ["drone"], 0)] == [400] * 3
        assert mark(None) == 200 and not list(Path("out/marks").rglob("2*"))
        for zones in ("x", [[[0, 0], [1, 1]]], [[[0, 0], [2, 0], [1, 1]]], [[[0, 0], [1, None], [1, 1]]], 3):
            assert client.put("/regions?camera=gate", json=dict(zones=zones, masks=[])).status_code == 400
        assert client.get("/alerts/..%2Fwatch.db/clip").status_code == client.get("/picture").status_code == 404
        drawn = dict(zones=[[[0, 0], [1, 0], [1, 1]]], masks=[])
        assert client.put("/regions?camera=gate", json=drawn).json == drawn

    written = dict(gate=dict(url=str(cameras["gate"]), masks=drawn["zones"]))
    for site, expected in ((cameras, drawn), (written, dict(zones=[], masks=drawn["zones"]))):
        service = service_of(site)
        client = create_app(service).test_client()
        assert json.loads(client.get("/regions?camera=gate").text) == expected
        assert client.get("/health").status_code == 503
        service.store.close()
