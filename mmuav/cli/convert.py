"""Bring in an ultralytics YOLOv10, YOLO11 or YOLO12 checkpoint, without running its code."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("weights", type=Path, help="a .pt file")
    parser.add_argument("--config", help="the model to load it into (default: the same model)")
    parser.add_argument("--out", type=Path, required=True, help="the checkpoint to write")


def run(args: argparse.Namespace) -> None:
    from mmuav.apis.converting import convert

    print(*convert(args.weights, args.out, args.config), f"Wrote {args.out}", sep="\n")
