"""Real RTSP cameras, and the ways in which they fail."""

import json
import re
import signal
import socket
import time
from datetime import UTC, datetime
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
import requests
from helpers import write_video
from watch.rig import BOX, ENCODED, PASSWORD, command, decoded, free_port, records, scene, service_of, until, write_site

from mmuav.errors import UserError
from mmuav.io.drawing import jpeg


def log():
    return Path("log.txt").read_text()


def test_dead_cameras_are_announced_and_retried_while_another_alerts(camera, webhook):
    good, fading, blind = camera(scene(BOX)), camera(scene()), camera(scene(), sound=True)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        urls = dict(
            mute=f"rtsp://pilot:{ENCODED}@127.0.0.1:{mute.getsockname()[1]}/a",
            refusing=f"rtsp://pilot:{ENCODED}@127.0.0.1:{free_port()}/a",
            fading=fading.url,
            blind=blind.url,
            good=good.url,
        )
        with command(write_site(urls, webhook=webhook.url, timers=dict(silence=1.5))) as process:
            alert = until(lambda: webhook.got("alert"))[0]
            page = until(lambda: re.search(r"at (http://\S+),", log()))[1]
            until(lambda: "fading is up" in log() and "blind is up" in log())
            fading.image = blind.image = None
            until(lambda: {event["camera"] for event in webhook.got("down")} >= urls.keys() - {"good"})
            shown = "".join(requests.get(page + path).text for path in ("/", "/alerts", "/health", "/metrics"))
            fading.image = scene()
            until(lambda: "fading" in [event["camera"] for event in webhook.got("up")])
            mute.settimeout(60)
            attempts = [mute.accept()[0] for _ in range(2)]
            process.send_signal(signal.SIGTERM)
            assert process.wait(20) == 0
        for attempt in attempts:
            attempt.close()

    assert alert in records("out") and (alert["camera"], alert["label"]) == ("good", "drone")
    assert np.allclose(alert["box"], BOX, atol=2) and 0 < alert["score"] <= 1 and alert["track_id"] >= 1
    assert datetime.fromisoformat(alert["time"]).tzinfo == UTC
    assert [event["camera"] for event in records("out", "down")].count("refusing") == 1
    assert len(records("out", "end")) == len(records("out")) and decoded(Path("out", alert["clip"]))
    everything = shown + log() + json.dumps(webhook.posts) + Path("out/events.jsonl").read_text()
    assert not any(secret in everything for secret in (PASSWORD, "a%40b", "%2541", "s3cret", "Traceback"))
    enlarged = cv2.imread(f"out/{alert['image']}")[:, 320:]
    assert (enlarged.max(2) < 50).sum() > 30 * 12 * 10


def test_records_and_the_queue_survive_kill_9(camera, webhook):
    webhook.answer = lambda event: 500
    site = write_site(dict(gate=camera(scene(BOX)).url), webhook=webhook.url, timers=dict(retry=0.5))
    with command(site):
        first = until(lambda: webhook.got("alert"))[0]
        clip = Path("out", first["clip"])
        until(lambda: clip.exists() and clip.read_bytes().count(b"moof") > 1)
    with av.open(str(clip)) as killed:
        assert next(killed.decode(video=0)).width == 320
    webhook.posts, webhook.answer = [], lambda event: 200
    with command(site):
        until(lambda: len(webhook.got("alert")) >= 2 and webhook.got("end"))
    assert first in webhook.got("alert") and records("out")[0] == first
    assert [alert["track_id"] for alert in records("out")][:2] == [1, 2]
    assert records("out", "end")[0]["alert"] == first["id"]


@pytest.mark.parametrize(("codec", "sound", "tag"), [("libx265", False, "hvc1"), ("libx264", True, "avc1")])
def test_an_unplugged_camera_leaves_a_clip_and_a_final_event(camera, codec, sound, tag):
    gate = camera(scene(BOX), codec=codec, sound=sound)
    with service_of(dict(gate=gate.url)):
        (alert,) = until(lambda: records("out"))
        gate.unplug()
        (end,) = until(lambda: records("out", "end"))
        assert (end["alert"], end["reason"], end["label"]) == (alert["id"], "camera down", "drone")
        assert decoded(Path("out", alert["clip"]))[-1].to_ndarray(format="bgr24")[64, 105].max() < 50
    with av.open(f"out/{alert['clip']}") as clip:
        assert clip.streams.video[0].cctx.codec_tag == tag and clip.duration > 0


def test_motion_jpeg_is_timed_by_its_arrival():
    part = b"--frame\r\nContent-Type: image/jpeg\r\n\r\n" + jpeg(scene(BOX)) + b"\r\n"
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        service_of(dict(gate=f"http://127.0.0.1:{server.getsockname()[1]}/video")),
    ):
        server.settimeout(60)
        with server.accept()[0] as viewer:
            viewer.recv(4096)
            viewer.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=frame\r\n\r\n")
            until(lambda: viewer.sendall(part) or records("out"))
            for _ in range(3):
                time.sleep(0.4)
                viewer.sendall(part)
        until(lambda: records("out", "end"))
    frames = decoded(Path("out", records("out")[0]["clip"]))
    assert np.diff([frame.time for frame in frames]).max() > 0.1


def test_zones_hold_when_the_camera_returns_at_half_the_size(camera):
    inside, masked, outside = [40, 100, 56, 112], [120, 100, 136, 112], [200, 100, 216, 112]
    regions = dict(zones=[[[0, 0], [0.5, 0], [0.5, 1], [0, 1]]], masks=[[[0.3, 0], [0.5, 0], [0.5, 1], [0.3, 1]]])
    gate = camera(scene(inside, masked, outside))
    with service_of(dict(gate=dict(url=gate.url, **regions))) as service:
        until(lambda: records("out"))
        gate.unplug()
        camera(scene(*np.array([inside, masked, outside]) // 2, size=(160, 120)), gate.url)
        until(lambda: len(records("out")) > 1)
        assert len(service.cameras["gate"].latest) == 3
    assert np.allclose([alert["box"] for alert in records("out")], [inside, np.divide(inside, 2)], atol=1)


def test_a_raw_password_connects_or_is_explained(camera, monkeypatch):
    url = camera(scene()).url
    monkeypatch.setenv("CAMERA_PASSWORD", PASSWORD)
    urls = dict(variable=url.replace(ENCODED, "${CAMERA_PASSWORD}"), wrong=url.replace(ENCODED, "wr0ng"))
    with service_of(urls) as service:
        until(lambda: [camera.state for camera in service.cameras.values()] == ["up", "down"])
        until(lambda: "401" in service.cameras["wrong"].cause)
        assert "wr0ng" not in str(service.health())
    try:
        with service_of(dict(raw=url.replace(ENCODED, PASSWORD))) as service:
            until(lambda: service.cameras["raw"].state == "up")
    except UserError as error:
        assert "write @ as %40" in str(error) and not re.search("a@b|b#c|%41", str(error))


def test_too_many_cameras_share_alike_and_the_page_says_so(tmp_path, monkeypatch):
    video = write_video(tmp_path / "still.mp4", [scene(size=(64, 48))] * 3000, g="30")
    with service_of({f"camera{number}": video for number in range(12)}) as service:
        cameras = service.cameras.values()
        backend = type(service.cameras["camera0"]._detector.backend)
        quick = backend.__call__
        monkeypatch.setattr(backend, "__call__", lambda *args: time.sleep(0.02) or quick(*args))
        until(lambda: all(camera.state == "up" for camera in cameras))
        before = [camera.analysed.total for camera in cameras]
        until(lambda: min(camera.analysed.total - was for camera, was in zip(cameras, before)) >= 8)
        shares = [camera.analysed.total - was for camera, was in zip(cameras, before)]
        assert max(shares) <= 2 * min(shares)
        assert all(
            camera.latest.frame.index > 2 * (camera.analysed.total - was) for camera, was in zip(cameras, before)
        )
        until(lambda: any("Overloaded: 12 of 12" in problem for problem in service.health()["problems"]))
