"""Make a dataset by drawing drones, birds and aircraft onto photos that have none."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("backgrounds", nargs="+", type=Path, help="photos, or folders of them")
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    parser.add_argument("--count", type=int, help="scenes to draw (default: room for 15,000 objects)")
    parser.add_argument("--size", type=int, nargs=2, metavar=("WIDTH", "HEIGHT"), help="default: each photo's own")
    parser.add_argument("--seed", type=int, default=0)


def run(args: argparse.Namespace) -> None:
    from mmuav.data.drawn.writing import draw_dataset

    scenes, objects = draw_dataset(args.backgrounds, args.out, args.count, args.size and tuple(args.size), args.seed)
    print(f"Wrote {scenes:,} scenes with {objects:,} objects to {args.out}")
