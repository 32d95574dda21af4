"""Score a checkpoint under a config, on one process or many."""

import argparse

from mmuav.cli.common import add_config_options, config_options
from mmuav.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_options(parser)
    parser.add_argument("checkpoint", help="a checkpoint or a work directory")
    parser.add_argument("--split")
    parser.add_argument("--out", help="also dump the predictions to this .pkl file")
    parser.add_argument("--show", action="store_true", help="show the detections in a window")
    parser.add_argument("--show-dir", help="draw the detections into this folder, under the work directory")
    parser.add_argument("--wait-time", type=float, default=2, help="seconds that --show waits on each image")
    parser.add_argument("--tta", action="store_true", help="MMDetection's flag; refused, as no zoo model defines it")


def run(args: argparse.Namespace) -> None:
    if args.tta:
        raise UserError("--tta: these models define no test-time augmentation. Try --cfg-options framing.size=N.")
    from mmuav.apis.runner_testing import test_with_runner
    from mmuav.engine.hooks import DrawingHook

    hooks = [DrawingHook(args.show_dir, args.wait_time if args.show else None)] if args.show or args.show_dir else []
    split = {"test_dataloader.dataset.split": args.split} if args.split else {}
    test_with_runner(args.config, args.checkpoint, config_options(args) | split, args.out, hooks)
