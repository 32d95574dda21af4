"""Export a checkpoint to ONNX or OpenVINO."""

import argparse
from pathlib import Path

from mmuav.cli import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a checkpoint or a work directory")
    parser.add_argument("--format", choices=["onnx", "tensorrt", "openvino"], default="onnx")
    parser.add_argument("--out", type=Path, required=True, help="a .onnx file, or a folder for OpenVINO")
    parser.add_argument("--int8", action="store_true", help="quantise, calibrating on --data")
    parser.add_argument("--max-loss", type=float, default=0.01, help="the most AP50 that INT8 may lose")
    common.add_data_options(parser)


def run(args: argparse.Namespace) -> None:
    from mmuav.apis.exporting import export

    out = export(args.model, args.out, **common.flags(args, *common.DATA_FLAGS, "format", "int8", "max_loss"))
    print(f"Wrote {out}")
