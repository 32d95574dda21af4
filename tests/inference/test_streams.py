"""Against MediaMTX, a real RTSP server, on loopback."""

import shutil
import socket
import subprocess
import threading
import time

import av
import pytest
from helpers import lines, put, refusal, sky, write

from mmuav import Detector
from mmuav.inference.frames import Frame
from mmuav.inference.outputs import Outputs
from mmuav.inference.pipeline import Pipeline
from mmuav.inference.sources import expand

SETTINGS = """
rtspAddress: 127.0.0.1:{port}
rtspTransports: [tcp]
rtmp: false
hls: false
webrtc: false
srt: false
authInternalUsers:
- {{user: pilot, pass: s3cret, permissions: [{{action: publish}}, {{action: read}}]}}
paths: {{camera: }}
"""


@pytest.fixture
def url(tmp_path):
    if not shutil.which("mediamtx"):
        pytest.skip("needs the RTSP server mediamtx on PATH")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = write(tmp_path / "server/mediamtx.yml", SETTINGS.format(port=port))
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
        Outputs(tmp_path, sources, detector.classes, [], True) as outputs,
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
