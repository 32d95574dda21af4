"""Against MediaMTX, a real RTSP server, on loopback."""

import base64
import contextlib
import hashlib
import http.server
import shutil
import socket
import subprocess
import threading
import time

import av
import pytest
from helpers import lines, mmuav, put, refusal, sky, write, write_video

from mmuav import Detector
from mmuav.inference import decoding, feed
from mmuav.inference.decoding import Listener, follow
from mmuav.inference.frames import Frame, Source
from mmuav.inference.outputs import Outputs
from mmuav.inference.pipeline import Pipeline
from mmuav.inference.sources import expand

ODD_PASSWORD = "a@b#c/%41"
SETTINGS = """
rtspAddress: 127.0.0.1:{port}
rtspTransports: [tcp]
rtmp: false
hls: false
webrtc: false
srt: false
authInternalUsers:
- {{user: pilot, pass: s3cret, permissions: [{{action: publish}}, {{action: read}}]}}
- {{user: odd, pass: "sha256:{odd}", permissions: [{{action: read}}]}}
paths: {{camera: , late.mp4: }}
"""


@pytest.fixture
def url(tmp_path):
    if not shutil.which("mediamtx"):
        pytest.skip("needs the RTSP server mediamtx on PATH")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    odd = base64.b64encode(hashlib.sha256(ODD_PASSWORD.encode()).digest()).decode()
    settings = write(tmp_path / "server/mediamtx.yml", SETTINGS.format(port=port, odd=odd))
    with subprocess.Popen(["mediamtx", settings], stdout=subprocess.PIPE, text=True) as server:
        assert any("listener opened" in line for line in server.stdout)
        yield f"rtsp://pilot:s3cret@127.0.0.1:{port}/camera"
        server.kill()


class Camera(threading.Thread):
    """Publishes 30 frames a second until `off` is set."""

    def __init__(self, url, width, height):
        super().__init__(daemon=True)
        self.url, self.image = url, put(sky(width, height), [60, 60, 76, 76])
        self.off, self.on, self.sent = threading.Event(), threading.Event(), 0
        self.start()
        assert self.on.wait(20)

    def run(self):
        with av.open(self.url, "w", "rtsp", options=dict(rtsp_transport="tcp")) as container:
            stream = container.add_stream("libx264", 30, dict(preset="ultrafast", tune="zerolatency", g="5"))
            stream.cctx.height, stream.cctx.width = self.image.shape[:2]
            while not self.off.wait(1 / 30) and self.sent < 1800:
                frame = av.VideoFrame.from_ndarray(self.image, "bgr24")
                frame.pts, self.sent = self.sent, self.sent + 1
                container.mux(stream.encode(frame))
                self.on.set()


def test_a_slow_model_gets_the_newest_frame_and_survives_a_change_of_size(url, exported, tmp_path):
    cameras, sources, detector, seen = [Camera(url, 320, 240)], expand([url]), Detector(exported), []

    def slowly(item):
        if isinstance(item, Frame):
            seen.append(item.image.shape[1])
            time.sleep(0.2)
            if len(seen) == 10:
                cameras[0].off.set()
                cameras[0].join()
                cameras.append(Camera(url, 192, 128))
            if seen.count(192) == 8:
                pipeline.stop.set()

    with (
        pytest.warns(UserWarning, match="Reconnecting") as warned,
        Outputs(tmp_path, sources, detector.classes, tracks=True) as outputs,
    ):
        pipeline = Pipeline(detector, outputs, track={})
        (deadline := threading.Timer(60, pipeline.stop.set)).start()
        summary = pipeline.run(sources, slowly)
    deadline.cancel()
    cameras[1].off.set()
    results = lines(tmp_path / "detections.jsonl")
    assert seen.count(192) == 8 and results[9]["frame"] > 25
    assert summary.dropped >= results[-1]["frame"] + 1 - len(results) > 30
    assert len(lines(tmp_path / "tracks.jsonl")) == len(list((tmp_path / "drawn").iterdir())) == 2
    written = [*map(str, tmp_path.rglob("*")), *(path.read_text() for path in tmp_path.glob("*.jsonl"))]
    assert "s3cret" not in "".join([*written, *(str(warning.message) for warning in warned)])


def test_a_wrong_password_is_an_error_that_does_not_show_it(url, exported, capfd):
    message = refusal("detect", url.replace("s3cret", "wr0ng"), "--model", exported)
    assert "127.0.0.1" in (printed := "".join(capfd.readouterr())) and "wr0ng" not in printed + message


def test_a_camera_that_comes_up_late_is_retried_while_another_works(url, monkeypatch):
    monkeypatch.setattr(feed, "GRACE", 0)
    late, cameras = url.replace("camera", "late.mp4"), [Camera(url, 128, 128)]
    sources = expand([url.replace("pilot:s3cret", f"odd:{ODD_PASSWORD}"), late])
    reading = feed.Feed(sources, stop := threading.Event())
    (deadline := threading.Timer(60, stop.set)).start()
    with pytest.warns(UserWarning, match="late.mp4.*Reconnecting"), contextlib.closing(reading):
        for frame in reading:
            if frame.source == sources[1]:
                break
            cameras += [Camera(late, 192, 128)] if len(cameras) == 1 else []
    deadline.cancel()
    for camera in cameras:
        camera.off.set()
    assert frame.image.shape == (128, 192, 3)


def test_a_listener_hears_packets_and_changes_of_state(url):
    camera, heard, stop = Camera(url, 128, 128), [], threading.Event()

    class Ear(Listener):
        def opened(self, stream):
            heard.append(stream.cctx.name)

        def packet(self, packet):
            heard.append("packet")

        def up(self):
            heard.append("up")
            camera.off.set()

        def down(self, error, delay):
            heard.append("down")
            stop.set()

    frames = list(follow(Source(url, "live"), stop, Ear()))
    assert list(dict.fromkeys(heard)) == ["h264", "packet", "up", "down"] and heard.count("packet") >= len(frames) > 0


def test_a_camera_that_sends_data_but_no_picture_is_down(url, monkeypatch):
    camera, stop, listener = Camera(url, 128, 128), threading.Event(), Listener()
    monkeypatch.setattr(decoding, "NO_PICTURE", 0.1)
    monkeypatch.setattr(decoding.Decoder, "_decode", lambda self, packet: ())
    listener.down = lambda error, delay: stop.set()
    assert list(follow(Source(url, "live"), stop, listener)) == [] and camera.is_alive()
    camera.off.set()


@pytest.mark.filterwarnings("ignore:.*Reconnecting")
def test_a_lone_camera_that_never_answers_is_an_error(url, exported, monkeypatch, tmp_path):
    monkeypatch.setattr(feed, "GRACE", 0)
    assert "2 of 2" in refusal("detect", f"{url}?channel=1", "--track", f"{url}?channel=2", "--model", exported)
    assert not any((tmp_path / "detections").iterdir())


@pytest.mark.parametrize("endless", [True, False])
def test_a_web_address_that_ends_in_mp4(endless, exported, tmp_path):
    """A stream has no length, and is reopened when it ends. A file has one, and is read once, whole."""
    video = write_video(tmp_path / "clip.mkv", [sky(96, 64)] * 40).read_bytes()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            if not endless:
                self.send_header("Content-Length", str(len(video)))
            self.end_headers()
            self.wfile.write(video)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/live.mp4"
        if endless:
            with pytest.warns(UserWarning, match="Reconnecting"):
                assert any(result.frame.connection > 1 for result in Detector(exported).track(address))
        else:
            mmuav("detect", address, "--model", exported, "--no-draw")
            assert [line["frame"] for line in lines(tmp_path / "detections/detections.jsonl")] == list(range(40))
        server.shutdown()
