"""Train a detector."""

import argparse
import time

from mmuav.cli.common import add_config_options, add_length_options, config_options, length_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_options(parser)
    add_length_options(parser)
    parser.add_argument("--seed", type=int)
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--resume", nargs="?", const="auto", help="go on from this checkpoint, or the latest")
    start.add_argument("--weights", help="fine-tune from a checkpoint of ours or of ultralytics")
    parser.add_argument("--amp", action="store_true", help="mixed precision; the zoo's configs have it on already")
    parser.add_argument("--auto-scale-lr", action="store_true", help="scale the rate by auto_scale_lr.base_batch_size")


def run(args: argparse.Namespace) -> None:
    started = time.time()
    from mmuav.apis.training import train

    more = {**length_options(args), "randomness.seed": args.seed, "load_from": args.weights}
    resume = args.resume == "auto" or args.resume or False
    train(args.config, config_options(args, **more), resume, started, args.amp, args.auto_scale_lr)
