"""Bring in an ultralytics YOLO11 checkpoint, without running its code."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("weights", type=Path, help="a .pt file")
    parser.add_argument("--config", help="the model to load it into (default: plain YOLOv11 of the same scale)")
    parser.add_argument("--out", type=Path, required=True, help="the checkpoint to write")


def run(args: argparse.Namespace) -> None:
    from mmuav.engine.converting import convert

    print(*convert(args.weights, args.out, args.config), f"Wrote {args.out}", sep="\n")
