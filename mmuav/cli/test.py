"""Score a model, or a file of predictions, and write a report."""

import argparse
from pathlib import Path

from mmuav.cli import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    scored = parser.add_mutually_exclusive_group(required=True)
    scored.add_argument("model", nargs="?", help=common.MODEL_HELP)
    scored.add_argument(
        "--predictions", metavar="FILE", help="COCO results with the split's own image and category ids"
    )
    common.add_data_options(parser, required=True)
    parser.add_argument("--split", default="val")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--protocol", choices=["coco", "ultralytics", "visdrone", "uavdt"], default="coco")
    parser.add_argument(
        "--score-thr", type=float, help="where confusion and recall by size are taken (default: the model's)"
    )
    parser.add_argument("--recall", type=float, default=0.8, help="where false alarms per image are counted")
    common.add_detector_options(parser)


def run(args: argparse.Namespace) -> None:
    from mmuav.apis.testing import test

    own = common.flags(
        args, *common.DATA_FLAGS, "model", "predictions", "out", "split", "protocol", "score_thr", "recall"
    )
    result = test(**own, **common.detector_options(args))
    metrics = result.metrics
    columns = ("boxes", "mAP", "mAP_50", "precision", "recall", "f1")
    print(f"{'':16}" + "".join(f"{column:>10}" for column in columns))
    for name, row in [("all", metrics), *metrics["per_class"].items()]:
        figures = ("n/a" if row[column] is None else f"{row[column]:.3f}" for column in columns[1:])
        print(f"{name:16}{row['boxes']:>10}" + "".join(f"{figure:>10}" for figure in figures))
    print(f"AP by the {args.protocol} protocol; the rest at IoU 0.5 and score {metrics['best_score_thr']:.3f}.")
    print(f"Report: {result.report}")
