"""Draw where a model looks in images."""

import argparse
from pathlib import Path

from mmuav.cli import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a checkpoint, a work directory, or the zoo name of bundled weights")
    parser.add_argument("images", nargs="+", metavar="IMAGE", help="a file, folder or glob")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the pictures")
    parser.add_argument(
        "--layer", dest="layers", action="append", default=[], metavar="NAME", help="such as neck; may be repeated"
    )
    parser.add_argument("--class", dest="class_name", metavar="NAME", help="show the evidence for this class only")
    parser.add_argument("--score-thr", type=float, help="the least score of a detection (default: the model's)")


def run(args: argparse.Namespace) -> None:
    from mmuav.apis.heatmaps import write_heatmaps

    options = common.flags(args, "layers", "class_name", "score_thr")
    files, layers = write_heatmaps(args.model, args.images, args.out, **options)
    print(f"Wrote {len(files)} heat maps of {' and '.join(layers)} to {args.out}")
