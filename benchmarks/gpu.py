"""On a CUDA machine: check training, inference and exports, then time them beside ultralytics. A few minutes.

Each part is a process with a time limit, and the run goes on past one that fails. The checks run side by side, and the
timed parts one at a time. `--recipe` instead trains RSB-YOLOv11 and YOLO11n as the papers do, for some minutes a call.
"""

import argparse
import functools
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import gpu_checks
import gpu_timings
from gpu_part import Part
from peer import CORES

PARTS = gpu_checks.PARTS | gpu_timings.PARTS
RECIPE_MODELS = ("rsb_yolov11", "yolov11")
SECONDS_TO_SAVE = 30
LINES_SHOWN = 14


def run_for(command: list, seconds: float, log: Path, grace: float, **variables: str) -> int | None:
    """The exit code, or None if time ran out. It then gets SIGTERM, and `grace` seconds to end."""
    with log.open("a") as output:
        streams = dict(stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT)
        process = subprocess.Popen(command, env=os.environ | variables, process_group=0, **streams)
    try:
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(grace)
        return None
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def run_part(name: str, args: argparse.Namespace, scratch: Path) -> dict:
    (folder := scratch / name).mkdir()
    flags = [flag for flag, given in (("--cpu", args.cpu), ("--profile", args.profile)) if given]
    command = [sys.executable, "-u", __file__, args.data, "--part", name, "--out", folder, *flags]
    variables = dict(OMP_NUM_THREADS="1") if name in gpu_checks.PARTS else {}
    variables |= dict(CUDA_VISIBLE_DEVICES="") if args.cpu else {}
    began = time.time()
    code = run_for(command, args.timeout, folder / "log.txt", 1, **variables)
    status = "passed" if code == 0 else "timed out" if code is None else "failed"
    return dict(status=status, seconds=round(time.time() - began), **Part.figures_in(folder))


def ratios(results: dict[str, dict]) -> dict[str, float]:
    """Our training rate over ultralytics'. The inference part has its own."""
    peer = results.get("train_peer", {}).get("yolo11n")
    ours = {mode: run for mode, run in results.get("train_yolo", {}).items() if peer and isinstance(run, dict)}
    return {mode: round(run["images_per_second"] / peer["images_per_second"], 2) for mode, run in ours.items()}


def check_and_time(args: argparse.Namespace, scratch: Path) -> bool:
    results: dict[str, dict] = {}

    def keep(name: str, result: dict) -> None:
        results[name] = result
        log = (scratch / name / "log.txt").read_text(errors="replace")
        with (args.out / "log.txt").open("a") as logs:
            print(f"\n===== {name}\n{log}", file=logs)
        (args.out / "results.json").write_text(json.dumps(dict(results, training_ratios=ratios(results)), indent=1))
        if result["status"] != "passed":
            print(*(f"  | {line[:200]}" for line in log.splitlines()[-LINES_SHOWN:]), sep="\n")
        print(name, json.dumps(result), flush=True)

    run = functools.partial(run_part, args=args, scratch=scratch)
    checks = [name for name in gpu_checks.PARTS if {name, "checks"} & {*args.only}]
    with ThreadPoolExecutor(max(CORES * 2 // 3, 1)) as pool:
        for name, result in zip(checks, pool.map(run, checks)):
            keep(name, result)
    for name in gpu_timings.PARTS:
        if {name, "timings"} & {*args.only}:
            keep(name, run(name))
    failed = [name for name, result in results.items() if result["status"] != "passed"]
    print(f"Training, times ultralytics' rate: {ratios(results)}\nFailed: {failed or 'none'}. See {args.out}.")
    return not failed


def train_recipe(args: argparse.Namespace) -> bool:
    """Both at once, since neither fills a GPU. A run saves itself on SIGTERM, and the next call resumes it."""
    from mmuav.checkpoints.format import LAST, read_checkpoint

    def train(config: str) -> int | None:
        command = [sys.executable, "-m", "mmuav", "train", config, "--data", args.data, "--resume"]
        command += ["--work-dir", args.out / config, *(["--cfg-options", *args.cfg_options] * bool(args.cfg_options))]
        return run_for(command, args.recipe * 60, args.out / f"{config}.txt", SECONDS_TO_SAVE)

    with ThreadPoolExecutor() as pool:
        codes = dict(zip(RECIPE_MODELS, pool.map(train, RECIPE_MODELS)))
    results = {}
    for config, code in codes.items():
        results[config] = dict(status="finished" if code == 0 else "unfinished" if code is None else "failed")
        if (last := args.out / config / LAST).exists():
            checkpoint = read_checkpoint(last)
            loop = checkpoint["training"]["loop"]
            best = [entry for entry in loop["history"] if entry["iter"] == loop["best_iter"] and "loss" not in entry]
            results[config] |= dict(epoch=checkpoint["meta"]["epoch"], step=checkpoint["meta"]["iter"], best=best)
        print(config, json.dumps(results[config]))
    (args.out / "results.json").write_text(json.dumps(results, indent=1))
    return not any(codes.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=os.path.abspath, help="frames of drones, such as DUT Anti-UAV's")
    parser.add_argument("--only", nargs="+", choices=["checks", "timings", *PARTS], default=["checks", "timings"])
    parser.add_argument("--out", type=Path, default=Path("work_dirs/gpu"), help="for results.json and the logs")
    parser.add_argument("--profile", action="store_true", help="log where the time of our steps and frames goes")
    parser.add_argument("--timeout", type=float, default=100, help="seconds for each part")
    parser.add_argument("--cpu", action="store_true", help="rehearse at a tiny size, without a GPU")
    parser.add_argument("--recipe", type=float, metavar="MINUTES", help="go on with the papers' recipe, in --out")
    parser.add_argument("--cfg-options", nargs="+", default=[], metavar="KEY=VALUE", help="for --recipe")
    parser.add_argument("--part", help=argparse.SUPPRESS)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    if args.part:
        return Part(args.data, args.out, args.cpu, args.profile).run(PARTS[args.part])
    with tempfile.TemporaryDirectory() as scratch:
        passed = train_recipe(args) if args.recipe else check_and_time(args, Path(scratch))
    sys.exit(not passed)


if __name__ == "__main__":
    main()
