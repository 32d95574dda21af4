"""Training rate and peak memory of YOLO11n (640, batch 16, mosaic, SGD), ours beside ultralytics'.

Each trainer is a process. On a CPU they take turns step by step, so that a busy spell falls on all of them.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack

WARM_UP, BATCH = 5, 16
PEER = "ultralytics"


def ours(data: str, folder: str, precision: str, tick) -> None:
    import mmuav
    from mmuav.engine.memory import ask_for_huge_pages

    ask_for_huge_pages()  # as `train` would, had the hook below not loaded torch first
    from mmuav.engine.hooks import ProgressHook

    def fill_cache(dataset) -> None:
        """A few steps fill little of the image cache. The rate and the peak are those of every later epoch."""
        for index in range(dataset.cache.capacity):
            dataset.cache.get(index)

    ProgressHook.after_train_step = lambda hook, runner: tick(lambda: fill_cache(runner.train_loop.dataset))
    mmuav.train("yolov11", data, work_dir=folder, options={"optim_wrapper.precision": precision})


def peer(data: str, folder: str, tick) -> None:
    from peer import load_peer, peer_device

    model = load_peer("yolo11n.yaml")
    model.add_callback("on_train_batch_end", lambda _: tick(lambda: None))
    device = peer_device()
    model.train(data=data, epochs=350, batch=BATCH, optimizer="SGD", val=False, plots=False, project=folder, **device)


def serve(side: str, data: str, folder: str) -> None:
    """Train for as many steps as each line of input asks for, and answer with their time. 0 asks for the memory."""
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    left, began = int(input()), time.perf_counter()

    def tick(settle) -> None:
        nonlocal left, began
        left -= 1
        if left:
            return
        seconds = time.perf_counter() - began
        settle()
        print(seconds, file=answers)
        left, began = int(input()), time.perf_counter()
        if not left:
            print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20, file=answers)
            sys.exit()

    peer(data, folder, tick) if side == PEER else ours(data, folder, side, tick)


def ask(process: subprocess.Popen, steps: int) -> float:
    print(steps, file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())


def compare(data: str, steps: int, precisions: tuple[str, ...] = ("auto",), in_turns: bool = False) -> dict[str, float]:
    """Gives each precision's ratio to the peer. In turns, loader workers would run ahead, so that is for a CPU only."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        convert = [sys.executable, "-m", "mmuav", "data", "convert", data, "--format=yolo", f"--out={folder}/data"]
        subprocess.run(convert, check=True, capture_output=True)
        sides, times = {}, {}
        for side in (PEER, *precisions):
            command = [sys.executable, __file__, f"{folder}/data/data.yaml", "--side", side, f"{folder}/{side}"]
            pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            sides[side] = stack.enter_context(subprocess.Popen(command, **pipes))
            ask(sides[side], WARM_UP)
            times[side] = [] if in_turns else [ask(sides[side], steps) / steps]
        for _ in range(steps if in_turns else 0):
            for side, process in sides.items():
                times[side].append(ask(process, 1))
        rates = {side: BATCH / statistics.mean(seconds) for side, seconds in times.items()}
        for side, rate in rates.items():
            memory = ask(sides[side], 0)
            print(f"{side:12} {rate:7.2f} images/s  {rate / rates[PEER]:.2f}x  {memory:.2f} GiB at peak", flush=True)
    return {side: rates[side] / rates[PEER] for side in precisions}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--steps", type=int, default=8, help=f"timed, after {WARM_UP} to warm up")
    parser.add_argument("--precisions", nargs="+", default=["auto"], help="ours: auto, bf16, fp16 or fp32")
    parser.add_argument("--side", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.side:
        serve(args.side[0], args.data, args.side[1])
    else:
        compare(args.data, args.steps, tuple(args.precisions), in_turns=not os.path.exists("/dev/nvidiactl"))
