"""The frames a second that `mmuav watch` analyses from 1080p RTSP cameras, beside ultralytics' `track`.

The cameras and their server run on the same cores. Needs MediaMTX on PATH, and `lap` for the peer.
"""

import argparse
import contextlib
import itertools
import tempfile
import time
from datetime import datetime
from pathlib import Path

import numpy as np
import requests
from peer import load_peer
from watch_rig import Camera, Watch, encode, frames_of, free_port, rtsp_server, webhook

from mmuav.zoo import ASSETS


def make_stream(path: Path, video: Path, rate: int) -> None:
    """Four seconds at 4 Mbit/s, with grain so that decoding costs what a camera's stream does."""
    grain = np.random.default_rng(0).integers(0, 6, (7, 1080, 1920, 1), np.uint8)
    frames = itertools.islice(frames_of(video, (1920, 1080), 30 // rate), 4 * rate)
    grainy = (np.minimum(frame, 250) + grain[number % 7] for number, frame in enumerate(frames))
    encode(path, grainy, rate, b="4M")


def time_watch(folder: Path, urls: list[str], seconds: float, **keys: object) -> None:
    delays: list[tuple[str, float]] = []  # from each alert's confirmation to its arrival

    def receive(alert: dict) -> None:
        delays.append((alert["camera"], time.time() - datetime.fromisoformat(alert["time"]).timestamp()))

    with Watch(folder, str(keys["backend"]), urls, webhook=webhook(receive), webhook_events=["alert"], **keys) as watch:
        while True:
            time.sleep(0.5)
            assert watch.process.poll() is None, watch.log.read_text()
            with contextlib.suppress(requests.ConnectionError):
                if watch.metrics()["mmuav_frames_analysed"].all():
                    break
        time.sleep(5)
        before, began, lags = watch.metrics(), time.monotonic(), []
        while time.monotonic() - began < seconds:
            time.sleep(1)
            after = watch.metrics()
            lags.append(after["mmuav_lag_seconds"])
        elapsed, problems = time.monotonic() - began, watch.get("/health").json()["problems"]
    received, analysed, cores = (
        (after[name] - before[name]) / elapsed
        for name in ("mmuav_frames_received", "mmuav_frames_analysed", "process_cpu_seconds")
    )
    print(
        f"{analysed.sum():.1f} of {received.sum():.1f} frames/s, "
        f"{analysed.min():.2f} to {analysed.max():.2f} a camera; "
        f"lag {np.median(lags):.2f} s, at most {np.max(lags):.2f}; {cores[0]:.2f} cores; "
        f"{after['process_resident_memory_bytes'][0] / 2**20:.0f} MiB. {' '.join(problems)}"
    )
    if delays:
        cameras, waits = zip(*delays)
        print(f"  {len(delays)} alerts from {len(set(cameras))} cameras, posted within {max(waits):.2f} s")


def time_peer(streams: Path, model: str, size: int, seconds: float) -> None:
    peer, times = load_peer(model), []
    results = peer.track(str(streams), imgsz=size, stream=True, verbose=False, tracker="bytetrack.yaml")
    for number, _ in enumerate(results, 1):
        count = peer.predictor.dataset.bs  # a batch has a frame of each camera
        if number % count == 0 and number > count:  # the first two warm up
            times.append(time.monotonic())
            if times[-1] - times[0] > seconds:
                break
    peer.predictor.dataset.close()
    print(f"ultralytics, {model} at {size}: {count * (len(times) - 1) / (times[-1] - times[0]):.1f} frames/s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--video", type=Path, default=ASSETS / "sample_clip.mp4")
    parser.add_argument("--stream", type=Path, help="keep the encoded stream in this file, for later runs")
    parser.add_argument("--cameras", type=int, default=4)
    parser.add_argument("--rate", type=int, default=15, help="each camera's frames a second")
    parser.add_argument("--seconds", type=float, default=15)
    parser.add_argument("--model")
    parser.add_argument("--size", type=int, help="in place of the model's working size")
    parser.add_argument("--backends", nargs="*", default=["auto"])
    parser.add_argument("--peer", default="yolo11n.yaml", help="a model of ultralytics, or an export of one")
    parser.add_argument("--peer-sizes", nargs="*", type=int, default=[])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, rtsp_server(folder := Path(name), port := free_port()):
        if not (stream := args.stream or folder / "stream.mp4").exists():
            make_stream(stream, args.video, args.rate)
        urls = [f"rtsp://127.0.0.1:{port}/camera{number}" for number in range(args.cameras)]
        cameras = [Camera(url, stream, first=7 * number) for number, url in enumerate(urls)]
        for backend in args.backends:
            print(f"watch, {backend}: ", end="")
            time_watch(folder, urls, args.seconds, backend=backend, model=args.model, size=args.size)
        (streams := folder / "cameras.streams").write_text("\n".join(urls))
        for size in args.peer_sizes:
            time_peer(streams, args.peer, size, args.seconds)
        for camera in cameras:
            camera.state = "finished"
        for camera in cameras:
            camera.join()


if __name__ == "__main__":
    main()
