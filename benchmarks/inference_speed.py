"""Frame in to boxes out, batch 1, beside ultralytics on the same frames and cores. Milliseconds, the median.

The peers are untrained, so they find nothing and merge nothing, which favours them. Each runs at the frame's own size.
"""

import argparse
import contextlib
import functools
import logging
import statistics
import sys
import time
from pathlib import Path

import cv2
from peer import load_peer

from mmuav import Detector
from mmuav.compat.telemetry import import_without_telemetry
from mmuav.data.pixels import read_record
from mmuav.data.reading import read_corpus
from mmuav.data.records import spread
from mmuav.structures.framing import round_up

SIZES = ((640, 384), (960, 544), (1920, 1080))
ROUNDS = 5


def milliseconds(detect, frames) -> float:
    for _ in range(3):
        detect(frames[0])
    times = []
    for frame in frames:
        began = time.perf_counter()
        detect(frame)
        times.append(1000 * (time.perf_counter() - began))
    time.sleep(0.2)  # a runtime's threads spin for a while after their work
    return statistics.median(times)


def our_call(spec: str) -> Detector:
    path, _, backend = spec.partition(":")
    return Detector(path, size=0, backend=backend or "auto")


def peer_call(spec: str, shape: tuple[int, int], folder: Path, calibration: str | None):
    """`spec` is a model and a format, such as yolo11n:openvino, with :int8 to quantise."""
    name, format, *int8 = spec.split(":")
    stem = folder.resolve() / f"{name}_{shape[1]}"
    path = {"torch": f"{stem}.pt", "onnx": f"{stem}.onnx", "openvino": f"{stem}{'_int8' * bool(int8)}_openvino_model"}[
        format
    ]
    if not Path(path).exists():
        with contextlib.redirect_stdout(sys.stderr):
            load_peer(f"{name}.yaml").save(f"{stem}.pt")
            if format != "torch":
                import torch

                # Its OpenVINO export calls a name that torch 2.16 no longer gives out.
                vars(torch.jit).setdefault("trace", torch.jit._trace.trace)
                options = dict(quantize=8, data=calibration, fraction=8) if int8 else {}
                options |= dict(simplify=False) if format == "onnx" else {}
                load_peer(f"{stem}.pt").export(format=format, imgsz=shape, **options)
    return functools.partial(load_peer(path), imgsz=shape, verbose=False)


def compare(
    data: str, models: list[str], peers: list[str], folder: Path, count: int, calibration=None, sizes=SIZES
) -> None:
    images = [read_record(record) for record in spread(read_corpus(data).splits["val"], count)]
    folder.mkdir(parents=True, exist_ok=True)
    times = {spec: [] for spec in [*models, *peers]}
    for width, height in sizes:
        calls = {spec: our_call(spec) for spec in models}
        calls |= {spec: peer_call(spec, (round_up(height, 32), width), folder, calibration) for spec in peers}
        frames = [cv2.resize(image, (width, height)) for image in images]
        # In turns, so that a busy spell on the machine falls on all of them.
        rounds = [[milliseconds(detect, frames) for detect in calls.values()] for _ in range(ROUNDS)]
        for spec, own in zip(calls, zip(*rounds)):
            times[spec].append(statistics.median(own))
    print(f"{'':44}" + "".join(f"{f'{width}x{height}':>11}" for width, height in sizes))
    for spec, row in times.items():
        print(f"{spec[-44:]:44}" + "".join(f"{value:11.1f}" for value in row), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("models", nargs="*", help="our models, each with an optional :BACKEND")
    parser.add_argument("--peers", nargs="*", default=["yolo11n:openvino"], help="MODEL:torch|onnx|openvino[:int8]")
    parser.add_argument("--calibration", help="a YOLO data.yaml, for the peers' INT8")
    parser.add_argument("--folder", type=Path, default=Path("work_dirs/peers"), help="keeps the peers' exports")
    parser.add_argument("--frames", type=int, default=9)
    parser.add_argument("--sizes", type=int, default=len(SIZES), metavar="N", help="only the N smallest")
    args = parser.parse_args()
    import_without_telemetry("openvino")
    logging.disable(logging.WARNING)
    compare(args.data, args.models, args.peers, args.folder, args.frames, args.calibration, SIZES[: args.sizes])
