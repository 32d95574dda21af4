"""The README's commands from start to exit, and `mmuav.Detector`, on a small and a large dataset made from DATA."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from inflating import inflate

STEPS = 50
API = """
import pathlib, sys, mmuav
detector = mmuav.Detector(sys.argv[1])
for image in pathlib.Path(sys.argv[2]).iterdir():
    detector(image)
"""


def timed(*arguments: object, program: tuple[str, str] = ("-m", "mmuav")) -> tuple[float, float]:
    """Seconds, and peak memory in MiB."""
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, *program, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments[0]} failed")
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def time_commands(data: Path, model: str, out: Path) -> None:
    images, int8 = data / "images/val", out / "int8"
    commands = {
        "data check --sheet": ["data", "check", data, "--sheet", out / "sheet.jpg"],
        f"train --steps {STEPS}": ["train", "kestrel_n", "--data", data, "--work-dir", out / "run", "--steps", STEPS],
        "test": ["test", model, "--data", data, "--out", out / "report"],
        "export --int8": ["export", model, "--format", "openvino", "--int8", "--data", data, "--out", int8],
        "detect": ["detect", images, "--model", int8, "--out", out / "found"],
    }
    for name, arguments in commands.items():
        print("{:20} {:6.1f} s {:6.0f} MiB".format(name, *timed(*arguments)), flush=True)
    print("{:20} {:6.1f} s {:6.0f} MiB".format("Detector", *timed(int8, images, program=("-c", API))), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("model", help="a Kestrel that was trained on DATA")
    parser.add_argument("--counts", type=int, nargs="+", default=[500, 20_000], help="training images")
    args = parser.parse_args()
    for count in args.counts:
        with tempfile.TemporaryDirectory() as folder:
            inflate(args.data, data := Path(folder, "data"), train=count, val=count // 20)
            print(f"{count:,} training and {count // 20:,} validation images", flush=True)
            time_commands(data, args.model, Path(folder))


if __name__ == "__main__":
    main()
