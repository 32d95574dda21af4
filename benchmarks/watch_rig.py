"""Cameras on loopback, and `mmuav watch` as a process. Needs MediaMTX on PATH."""

import contextlib
import itertools
import json
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av
import cv2
import numpy as np
import requests
import yaml
from prometheus_client.parser import text_string_to_metric_families

MEDIAMTX = """
rtspAddress: 127.0.0.1:{port}
rtspTransports: [tcp]
rtmp: false
hls: false
webrtc: false
srt: false
readTimeout: 60s
paths: {{all_others: }}
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def webhook(receive: Callable[[dict], None]) -> str:
    """The address of a server that hands each event to `receive`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            receive(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *args: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


class Program:
    """Can be killed and started again. Its output goes to `log`."""

    def __init__(self, log: Path, *command: object) -> None:
        self.log = log
        self.command = [str(word) for word in command]

    def start(self) -> None:
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> Program:
        self.start()
        return self

    def __exit__(self, *failure: object) -> None:
        self.kill()


def rtsp_server(folder: Path, port: int) -> Program:
    (settings := folder / "mediamtx.yml").write_text(MEDIAMTX.format(port=port))
    return Program(folder / "mediamtx.log", "mediamtx", settings)


class Watch(Program):
    def __init__(self, folder: Path, name: str, urls: Iterable[str], **keys: object) -> None:
        self.out = folder / name
        self.port = free_port()
        cameras = {f"camera{number}": dict(url=url) for number, url in enumerate(urls)}
        site = folder / f"{name}.yaml"
        site.write_text(yaml.safe_dump(dict(cameras=cameras, out=name, port=self.port, **keys)))
        super().__init__(folder / f"{name}.log", sys.executable, "-m", "mmuav", "watch", site)

    def get(self, path: str) -> requests.Response:
        return requests.get(f"http://127.0.0.1:{self.port}{path}", timeout=30)

    def metrics(self) -> dict[str, np.ndarray]:
        """Each metric's values, one a camera or receiver."""
        families = text_string_to_metric_families(self.get("/metrics").text)
        return {family.name: np.array([sample.value for sample in family.samples]) for family in families}


def frames_of(video: Path, size: tuple[int, int], stride: int = 1) -> Iterable[np.ndarray]:
    with av.open(str(video)) as clip:
        for frame in itertools.islice(clip.decode(video=0), 0, None, stride):
            yield cv2.resize(frame.to_ndarray(format="bgr24"), size)


def encode(path: Path, frames: Iterable[np.ndarray], rate: int, **options: str) -> None:
    """As cameras do: H.264 with CABAC and no B-frames, and a keyframe at least every 2 s."""
    with av.open(str(path), "w") as out:
        stream = out.add_stream("libx264", rate, dict(preset="veryfast", bf="0", g=str(2 * rate), **options))
        for number, frame in enumerate(frames):
            if not number:
                stream.cctx.height, stream.cctx.width = frame.shape[:2]
            out.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "bgr24")))
        out.mux(stream.encode())


class Camera(threading.Thread):
    """Publishes a file's packets in a loop, from number `first`. `state` is on, silent, unplugged or finished."""

    def __init__(self, url: str, video: Path, first: int = 0) -> None:
        super().__init__(daemon=True)
        self.url = url
        self.video = video
        self.sent = first
        self.state = "on"
        self.start()

    def run(self) -> None:
        with av.open(str(self.video)) as clip:
            source = clip.streams.video[0]
            packets = [(bytes(packet), packet.is_keyframe) for packet in clip.demux(source) if packet.size]
            while self.state != "finished":
                if self.state == "on":
                    with contextlib.suppress(av.FFmpegError):
                        self._publish(source, packets)
                time.sleep(0.2)

    def _publish(self, source: av.VideoStream, packets: list[tuple[bytes, bool]]) -> None:
        step, due = Fraction(1, int(float(source.average_rate))), time.monotonic()
        with av.open(self.url, "w", "rtsp", options=dict(rtsp_transport="tcp")) as out:
            stream = out.add_stream_from_template(source)
            while self.state in ("on", "silent"):
                if self.state == "on":
                    content, is_keyframe = packets[self.sent % len(packets)]
                    packet = av.Packet(content)
                    packet.stream, packet.time_base, packet.is_keyframe = stream, step, is_keyframe
                    packet.pts = packet.dts = self.sent
                    out.mux(packet)
                self.sent += 1
                due = max(due + step, time.monotonic() - 1)  # no burst after the machine has slept
                time.sleep(max(due - time.monotonic(), 0))
