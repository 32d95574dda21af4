"""Loader rate on 1080p mosaics (640, batch 16) that the cache cannot hold, ours beside ultralytics', a process each.

Also our loader's start-up time and memory under each way of starting workers.
"""

import argparse
import functools
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import psutil

from mmuav.data.pixels import read_record
from mmuav.data.reading import read_corpus
from mmuav.data.records import spread

BATCH, SIZE, FRAME = 16, 640, (1920, 1080)
SIDES = ("ultralytics", "fork", "forkserver")


def write_frames(data: str, folder: Path, count: int) -> None:
    """`count` 1080p JPEGs in YOLO format, repeating DATA's if need be. One that is such a file already is copied."""
    corpus = read_corpus(data)
    records = spread(corpus.splits["train"], count)
    for kind in ("images", "labels"):
        (folder / kind / "train").mkdir(parents=True)
    images = [folder / f"images/train/{number}.jpg" for number in range(count)]

    def write(number: int) -> None:
        record = records[number]
        if (record.width, record.height) == FRAME and record.path.endswith(".jpg"):
            shutil.copyfile(record.path, images[number])
        else:
            cv2.imwrite(str(images[number]), cv2.resize(read_record(record), FRAME), [cv2.IMWRITE_JPEG_QUALITY, 90])

    with ThreadPoolExecutor(1 if records[0].frame is not None else None) as pool:
        list(pool.map(write, range(len(records))))
    for number, image in enumerate(images):
        record = records[number % len(records)]
        if number >= len(records):
            shutil.copyfile(images[number % len(records)], image)
        boxes = record.boxes[~record.crowd] / ([record.width, record.height] * 2)
        rows = [f"0 {(x1 + x2) / 2} {(y1 + y2) / 2} {x2 - x1} {y2 - y1}" for x1, y1, x2, y2 in boxes]
        (folder / f"labels/train/{number}.txt").write_text("\n".join(rows))
    print(f"{count} frames of {sum(image.stat().st_size for image in images) / count / 1000:.0f} kB", flush=True)


def ours(folder: Path, workers: int, start_method: str, cache_gb: float):
    from mmuav.datasets.base import BatchRequest
    from mmuav.datasets.mosaics import MosaicDataset
    from mmuav.engine.loaders import training_loader
    from mmuav.engine.machine import prepare_process
    from mmuav.engine.workers import start_fork_server

    prepare_process()
    corpus = read_corpus(folder)
    corpus.splits["train"] += corpus.splits.pop("val")  # which was taken out of it
    dataset = MosaicDataset(dict(size=SIZE), cache_gb=cache_gb, split="train", corpus=corpus)
    config = dict(batch_size=BATCH, num_workers=workers, multiprocessing_context=start_method)
    loader = training_loader(dataset, config, seed=0)
    loader.sampler.request = lambda step, indices: BatchRequest(0, step, BATCH, range(BATCH), indices)

    def batches_of(epoch: int) -> Iterable:
        if start_method == "forkserver":
            start_fork_server()
        loader.sampler.position = lambda: (epoch, 0)
        return (batch["inputs"] for batch in loader)

    return batches_of


def peer(folder: Path, workers: int):
    import multiprocessing

    from peer import load_peer

    multiprocessing.set_start_method("fork", force=True)
    load_peer("yolo11n.yaml")
    from ultralytics.cfg import get_cfg
    from ultralytics.data import build_dataloader, build_yolo_dataset

    about = dict(names={0: "object"}, nc=1, channels=3)
    dataset = build_yolo_dataset(get_cfg(overrides=dict(imgsz=SIZE)), str(folder / "images/train"), BATCH, about)
    loader = functools.cache(lambda: build_dataloader(dataset, BATCH, workers))  # it starts its workers when built
    return lambda epoch: (batch["img"] for batch in loader())


def _memory() -> float:
    """GiB in this process and its children, with each shared page counted once."""
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(process.memory_full_info().pss for process in processes) / 2**30


def measure(side: str, folder: Path, frames: int, workers: int, share: float) -> tuple[list[float], float, float]:
    """Each epoch's rate once every worker has given a batch, the seconds until then, and GiB.

    Ultralytics' epochs are all alike, so it runs one.
    """
    cache_gb = share * frames * 3 * SIZE * SIZE * FRAME[1] / FRAME[0] / 2**30
    batches_of = peer(folder, workers) if side == "ultralytics" else ours(folder, workers, side, cache_gb)
    began, epochs = time.perf_counter(), []
    for epoch in range(2 if side == "fork" else 1):
        times = [time.perf_counter() for images in batches_of(epoch) if images.shape == (BATCH, 3, SIZE, SIZE)]
        assert len(times) >= frames // BATCH
        epochs.append(times[workers - 1 :])
    rates = [BATCH * (len(times) - 1) / (times[-1] - times[0]) for times in epochs]
    return rates, epochs[0][0] - began, _memory()


def compare(data: str, frames: int, workers: int, share: float = 0.5, sides: Iterable[str] = SIDES) -> list[float]:
    """Our rate over ultralytics' in the first epoch and in the second, with a `share` of the frames cached."""
    rates = {}
    with tempfile.TemporaryDirectory() as folder:
        write_frames(data, Path(folder), frames)
        for side in sides:
            options = [f"--frames={frames}", f"--workers={workers}", f"--cached={share}", f"--side={side}"]
            subprocess.run([sys.executable, __file__, folder, *options], check=True, stdout=subprocess.DEVNULL)
            rates[side], start_up, memory = json.loads(Path(folder, "result.json").read_text())
            by_epoch = ", then ".join(f"{rate:.0f}" for rate in rates[side])
            print(f"{side:12} {start_up:5.2f} s to start  {memory:.2f} GiB  {by_epoch} images/s", flush=True)
    return [round(rate / rates["ultralytics"][0], 2) for rate in rates["fork"]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--frames", type=int, default=2400)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--cached", type=float, default=0.5, help="the share of the frames that our cache holds")
    parser.add_argument("--side", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.side:
        result = measure(args.side, Path(args.data), args.frames, args.workers, args.cached)
        Path(args.data, "result.json").write_text(json.dumps(result))
    else:
        print("ratios", compare(args.data, args.frames, args.workers, args.cached))
