"""Export a checkpoint to ONNX or OpenVINO."""

import argparse
from pathlib import Path

from mmuav.cli import common
from mmuav.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a checkpoint or a work directory")
    parser.add_argument("--format", choices=["onnx", "openvino"], default="onnx")
    parser.add_argument("--out", type=Path, required=True, help="a .onnx file, or a folder for OpenVINO")
    parser.add_argument("--int8", action="store_true", help="quantise, calibrating on --data")
    parser.add_argument("--max-loss", type=float, default=0.01, help="the most AP50 that INT8 may lose")
    common.add_data_options(parser)


def run(args: argparse.Namespace) -> None:
    if args.int8 != bool(args.data):
        raise UserError("--int8 and --data go together: INT8 is calibrated and scored on your data")
    corpus = common.read_data(args) if args.int8 else None
    from mmuav.deploy.export import export

    export(args.model, args.format, args.out, corpus, args.max_loss)
    print(f"Wrote {args.out}")
