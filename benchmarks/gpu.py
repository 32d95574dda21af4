"""On a CUDA machine: check AMP, NCCL and fp16 inference, and time training and inference beside ultralytics."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import inference_speed
import numpy as np
import torch
import train_speed

from mmuav import Detector
from mmuav.checkpoints.format import read_checkpoint
from mmuav.data.pixels import read_record
from mmuav.data.reading import read_corpus
from mmuav.inference.backends.torch import Runtime
from mmuav.zoo import ZOO_ROOT


def check_training(data: str, config: str, work_dir: str, processes: int, minutes: float) -> None:
    command = ["bash", ZOO_ROOT / "tools/dist_train.sh", config, str(processes), "--data", data, "--work-dir", work_dir]
    subprocess.run([*command, "--minutes", str(minutes)], check=True, env={**os.environ, "PYTHON": sys.executable})
    loop = read_checkpoint(f"{work_dir}/last.pth")["training"]["loop"]
    losses = [entry["loss"] for entry in loop["history"] if "loss" in entry]
    assert losses[-1] < losses[0], f"{config} did not learn: {losses}"
    print(f"{config}: {loop['iter']} steps on {processes} process(es), mAP {loop['best_score']:.3f}")


def check_inference(data: str, model: str) -> None:
    """The default device, whose repeated frame size is replayed as a CUDA graph, against fp32 on the CPU."""
    fast, exact = Detector(model, 0.05), Detector(model, 0.1)
    exact.backend, errors = Runtime(Path(model), "cpu"), []
    for record in read_corpus(data).splits["val"][:30]:
        found, expected = fast(image := read_record(record)), exact(image)
        errors += [np.abs(found.boxes - box).max(1).min(initial=np.inf) for box in expected.boxes[:1]]
    assert errors and np.median(errors) < 0.5, f"boxes differ by {errors}"
    print(f"{Path(model).name}: median difference from fp32 {np.median(errors):.3f} px over {len(errors)} boxes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--minutes", type=float, default=1.0, help="for each of the two models")
    parser.add_argument("--steps", type=int, default=60, help="timed training steps")
    parser.add_argument("--cpu", action="store_true", help="try the script itself on a machine without a GPU")
    args = parser.parse_args()
    if not (torch.cuda.is_available() or args.cpu):
        sys.exit("No CUDA device was found")
    with tempfile.TemporaryDirectory() as folder:
        models = [f"{folder}/{config}" for config in ("kestrel_n", "rsb_yolov11_fast")]
        for model in models:
            check_training(args.data, Path(model).name, model, max(torch.cuda.device_count(), 1), args.minutes)
        check_inference(args.data, models[0])
        train_speed.compare(args.data, args.steps)
        inference_speed.compare(args.data, models, ["yolo11n:torch"], Path(folder), args.steps)


if __name__ == "__main__":
    main()
