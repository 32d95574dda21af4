"""Training rate and peak memory of YOLO11n (640, batch 16, mosaic), ours beside ultralytics', a process each."""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WARM_UP, BATCH = 3, 16


class Enough(Exception):
    pass


def ours(data: str, folder: str, tick) -> None:
    from mmuav.apis.training import train
    from mmuav.engine.hooks import ProgressHook

    def after_train_step(hook, runner) -> None:
        try:
            tick()
        except Enough:
            # A few steps fill little of the image cache. Fill it, so that the peak is a whole run's.
            cache = runner.train_loop.dataset.cache
            for index in range(cache.capacity):
                cache.get(index)
            runner.model.train_step(runner.train_loop.dataset[runner.train_loop.ticket(0)], runner.optim_wrapper)
            raise

    ProgressHook.after_train_step = after_train_step
    train("yolov11", data, work_dir=folder)


def peer(data: str, folder: str, tick) -> None:
    from peer import load_peer

    model = load_peer("yolo11n.yaml")
    import torch

    model.add_callback("on_train_batch_end", lambda _: tick())
    # Its AMP check downloads a model; naming the precision asks for the same without one.
    device = dict(device=0, amp="bf16") if torch.cuda.is_available() else dict(device="cpu")
    model.train(data=data, epochs=350, batch=BATCH, optimizer="SGD", val=False, plots=False, project=folder, **device)


def measure(side: str, data: str, folder: Path, steps: int) -> None:
    times = []

    def tick() -> None:
        times.append(time.perf_counter())
        if len(times) == WARM_UP + steps:
            raise Enough

    try:
        dict(mmuav=ours, ultralytics=peer)[side](data, str(folder / side), tick)
    except Enough:
        rate = BATCH * steps / (times[-1] - times[WARM_UP - 1])
        (folder / "result.json").write_text(
            json.dumps([rate, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20])
        )


def compare(data: str, steps: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        convert = [
            sys.executable,
            "-m",
            "mmuav",
            "data",
            "convert",
            data,
            "--format",
            "yolo",
            "--out",
            f"{folder}/data",
        ]
        subprocess.run(convert, check=True, capture_output=True)
        rates = []
        for side in ("ultralytics", "mmuav"):
            options = ["--steps", str(steps), "--side", side, "--folder", folder]
            subprocess.run(
                [sys.executable, __file__, f"{folder}/data/data.yaml", *options], check=True, stdout=subprocess.DEVNULL
            )
            rate, memory = json.loads(Path(folder, "result.json").read_text())
            print(f"{side:12} {rate:7.2f} images/s  {memory:.2f} GiB at peak", flush=True)
            rates.append(rate)
    print(f"ratio        {rates[1] / rates[0]:7.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--steps", type=int, default=8, help=f"timed, after {WARM_UP} to warm up")
    parser.add_argument("--side", help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    measure(args.side, args.data, args.folder, args.steps) if args.side else compare(args.data, args.steps)
