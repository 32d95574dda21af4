"""Cameras, a broker and a webhook on loopback, and a back end that finds the rectangles of `helpers.put`."""

import json
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest import mock

import av
import cv2
import numpy as np
import pytest
import yaml
from helpers import CLASSES, put, sky, write
from paho.mqtt.client import CallbackAPIVersion, Client

from mmuav import Detector
from mmuav.structures.spec import ModelSpec
from mmuav.watch.service import Service
from mmuav.watch.site import read_site

PASSWORD = "a@b#c/%41"
ENCODED = "a%40b%23c%2F%2541"
QUICK = dict(silence=20, retry=0.05, longest_retry=0.2, unseen=30, before=0.5, resubscribe=0.1, sweep=0.1)
BOX = [100, 60, 112, 70]


class Rectangles:
    name = "rectangles"
    spec = ModelSpec(CLASSES, None, None, 0.5, 100, 1000)

    def __call__(self, frame, score_thr):
        boxes, labels = [], []
        for label, (low, high) in enumerate([(0, 50), (225, 255)]):
            stats = cv2.connectedComponentsWithStats(cv2.inRange(frame, (low,) * 3, (high,) * 3))[2][1:]
            found = [[x, y, x + width, y + height] for x, y, width, height, area in stats if area >= 9]
            boxes, labels = boxes + found, labels + [label] * len(found)
        return np.array(boxes, np.float32).reshape(-1, 4), np.ones(len(boxes), np.float32), np.array(labels, np.int64)


def rectangle_detector():
    with mock.patch("mmuav.inference.detector.open_backend", return_value=Rectangles()):
        return Detector()


def scene(*boxes, size=(320, 240), label=0):
    image = sky(*size)
    for box in boxes:
        put(image, box, label)
    return image


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def program(name):
    return shutil.which(name) or pytest.skip(f"needs {name} on PATH")


def records(out, kind="alert"):
    path = Path(out, "alerts.jsonl" if kind == "alert" else "events.jsonl")
    whole = path.read_text().split("\n")[:-1] if path.exists() else []
    return [event for event in map(json.loads, whole) if event["event"] == kind]


def decoded(path):
    """Every frame of a clip, which must have one for each packet."""
    with av.open(str(path)) as clip:
        packets = [packet for packet in clip.demux(video=0)]
        frames = [frame for packet in packets for frame in packet.decode()]
    assert len(frames) == sum(bool(packet.size) for packet in packets) > 0
    assert not any(frame.is_corrupt for frame in frames)
    return frames


def write_site(cameras, path="site.yaml", timers=None, **keys):
    cameras = {name: camera if isinstance(camera, dict) else dict(url=str(camera)) for name, camera in cameras.items()}
    keys = dict(cameras=cameras, out="out", port=0, timers=QUICK | (timers or {})) | keys
    return write(Path(path), yaml.safe_dump(keys, sort_keys=False))


def service_of(cameras, **keys):
    return Service(read_site(write_site(cameras, **keys)), rectangle_detector())


@contextmanager
def command(site):
    """`mmuav watch` as its own process, on the back end above. Its output goes to log.txt."""
    code = (
        f"import sys; sys.path.insert(0, {str(Path(__file__).parent.parent)!r});"
        "from watch import rig; from mmuav.inference import detector; from mmuav.cli.main import main;"
        "detector.open_backend = lambda *_: rig.Rectangles(); main()"
    )
    with open("log.txt", "a") as log:
        process = subprocess.Popen([sys.executable, "-c", code, "watch", site], stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


class Server:
    """A program that listens on `port`, and can be killed and started again."""

    def __init__(self, name, settings, folder, *flags):
        self.port = free_port()
        self._command = [program(name), *flags, write(folder / f"{name}.conf", settings.format(port=self.port))]
        self.start()

    def start(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        until(self._listens)

    def _listens(self):
        assert self._process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def kill(self):
        self._process.kill()
        self._process.wait()


class Camera(threading.Thread):
    """Publishes `image` 30 times a second, while there is one, and A-law sound if asked."""

    def __init__(self, url, image, codec="libx264", sound=False, gop=5):
        super().__init__(daemon=True)
        self.url, self.image, self._settings = url, image, (codec, sound, gop)
        self._off, self._on = threading.Event(), threading.Event()
        self.start()
        assert self._on.wait(60)

    def run(self):
        codec, sound, gop = self._settings
        options = dict(preset="ultrafast", tune="zerolatency", g=str(gop))
        options |= {"x265-params": "log-level=none:pools=none"} if codec == "libx265" else {}
        with suppress(av.FFmpegError), av.open(self.url, "w", "rtsp", options=dict(rtsp_transport="tcp")) as container:
            video = container.add_stream(codec, 30, options)
            video.cctx.height, video.cctx.width = self.image.shape[:2]
            audio = container.add_stream("pcm_alaw", 8000, layout="mono") if sound else None
            container.container_options["max_interleave_delta"] = "1"
            for tick in range(30 * 300):
                if (image := self.image) is not None:
                    frame = av.VideoFrame.from_ndarray(image, "bgr24")
                    frame.pts, frame.time_base = tick, Fraction(1, 30)
                    container.mux(video.encode(frame))
                if audio:
                    samples = av.AudioFrame.from_ndarray(np.zeros((1, 267), np.int16), "s16", "mono")
                    samples.sample_rate, samples.pts = 8000, 267 * tick
                    container.mux(audio.encode(samples))
                self._on.set()
                if self._off.wait(1 / 30):
                    break

    def unplug(self):
        self._off.set()
        self.join()


class Subscriber:
    """Hears everything on a broker, and comes back when it restarts."""

    def __init__(self, port):
        self.messages, self.subscriptions = [], []
        self._client = Client(CallbackAPIVersion.VERSION2)
        self._client.on_connect = lambda client, *_: client.subscribe("#", qos=1)
        self._client.on_subscribe = lambda *_: self.subscriptions.append(True)
        self._client.on_message = lambda _, __, message: self.messages.append(message)
        self._client.reconnect_delay_set(0.02, 0.02)
        self._client.connect("127.0.0.1", port)
        self._client.loop_start()
        until(lambda: self.subscriptions)

    def heard(self, topic):
        return [message.payload.decode() for message in self.messages if message.topic == topic]

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()


class Webhook(ThreadingHTTPServer):
    """`answer` takes each event and gives the status."""

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), self.Handler)
        self.posts, self.logins, self.answer = [], [], lambda event: 200
        self.url = f"http://127.0.0.1:{self.server_port}/hooks/s3cret"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def got(self, kind):
        return [event for event in self.posts if event["event"] == kind]

    def close(self):
        self.shutdown()
        self.server_close()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.server.logins.append(self.headers["Authorization"])
            self.server.posts.append(event)
            with suppress(OSError):
                self.send_response(self.server.answer(event))
                self.end_headers()

        def log_message(self, *args):
            pass
