"""Train briefly on the bundled sample, score the result, and draw its detections."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "config", nargs="?", default="kestrel_n", help="such as rsb_yolov11_fast (default: %(default)s)"
    )
    parser.add_argument("--minutes", type=float, default=1.0, help="the time for training (default: %(default)s)")
    parser.add_argument("--work-dir", type=Path)


def run(args: argparse.Namespace) -> None:
    from mmuav.cli.main import main
    from mmuav.data.reading import SAMPLE
    from mmuav.engine.work_dir import unused_work_dir
    from mmuav.zoo import ASSETS

    work_dir, data = str(args.work_dir or unused_work_dir("demo", resume=False)), ASSETS / SAMPLE
    for command in (
        ["train", args.config, "--data", str(data), "--work-dir", work_dir, "--minutes", str(args.minutes)],
        ["test", work_dir, "--data", str(data), "--out", f"{work_dir}/test"],
        ["detect", str(data / "images" / "val"), "--model", work_dir, "--out", f"{work_dir}/detections"],
    ):
        print("$ mmuav", *command, flush=True)
        main(command)
