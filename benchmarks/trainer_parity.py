"""YOLO11n under the RSB paper's recipe, in our trainer and in ultralytics', over seeds and by one evaluator.

Each run's last weights are scored. A run whose scores are in --out is not done again.
"""

import argparse
import functools
import json
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from peer import CORES, load_peer, peer_device
from time_to_accuracy import PeerDetector, score

import mmuav
from mmuav.evaluation.predictions import SCORING_THRESHOLD

METRICS = ("mAP_50", "mAP")


def ours(args: argparse.Namespace, folder: Path, seed: int, workers: int):
    options = {"framing.size": args.size, "train_dataloader.num_workers": workers, "train_cfg.val_interval": 10**6}
    options |= {"val_dataloader.num_workers": 0}
    mmuav.train("yolov11", args.data, work_dir=folder, epochs=args.epochs, seed=seed, options=options, resume=True)
    return mmuav.Detector(folder / "last.pth", SCORING_THRESHOLD)


def ultralytics(args: argparse.Namespace, folder: Path, seed: int, workers: int):
    peer = load_peer("yolo11n.yaml")
    import torch

    peer.add_callback("on_train_start", lambda _: torch.set_num_threads(max(CORES // args.jobs, 1)))
    device = peer_device()
    recipe = dict(epochs=args.epochs, batch=16, optimizer="SGD", cos_lr=True, close_mosaic=min(10, args.epochs // 2))
    quick = dict(val=False, plots=False, deterministic=False, workers=workers, cache="ram")
    peer.train(data=args.data, imgsz=args.size, seed=seed, project=folder, exist_ok=True, **recipe, **quick, **device)
    return PeerDetector(peer.trainer.last)


TRAINERS = {trainer.__name__: trainer for trainer in (ours, ultralytics)}


def scores_of(out: Path, run: tuple[str, int]) -> dict[str, float]:
    name = "{}_{}".format(*run)
    if not (out / f"{name}.json").exists():
        with (out / f"{name}.log").open("a") as log:
            subprocess.run([sys.executable, *sys.argv, "--run", name], stdout=log, stderr=log, check=True)
    return json.loads((out / f"{name}.json").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="data.yaml of a dataset in YOLO format (see `mmuav data convert`)")
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--size", type=int, default=640)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=1, help="runs at once")
    parser.add_argument("--out", type=lambda path: Path(path).resolve(), required=True)
    parser.add_argument("--run", help=argparse.SUPPRESS)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    if args.run:
        trainer, seed = args.run.split("_")
        scores = score(TRAINERS[trainer](args, args.out / args.run, int(seed), CORES // args.jobs), args.data)
        (args.out / f"{args.run}.json").write_text(json.dumps({key: scores[key] for key in METRICS}))
        return
    runs = [(trainer, seed) for seed in range(args.seeds) for trainer in TRAINERS]
    with ThreadPoolExecutor(args.jobs) as pool:
        results = dict(zip(runs, pool.map(functools.partial(scores_of, args.out), runs)))
    for trainer in TRAINERS:
        for key in METRICS:
            values = [results[trainer, seed][key] for seed in range(args.seeds)]
            spread = f" ± {statistics.stdev(values):.3f}" if args.seeds > 1 else ""
            print(f"{trainer} {key}: {statistics.mean(values):.3f}{spread}", [round(x, 3) for x in values])


if __name__ == "__main__":
    main()
