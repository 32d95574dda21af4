"""Train a detector."""

import argparse

from mmuav.cli import common

_FLAGS = ("work_dir", "epochs", "steps", "minutes", "seed", "weights", "resume", "launcher", "amp", "auto_scale_lr")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_config_options(parser)
    common.add_length_options(parser)
    parser.add_argument("--seed", type=int)
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--resume", nargs="?", const="auto", help="go on from this checkpoint, or the latest")
    start.add_argument("--weights", help="fine-tune from a checkpoint of ours or of ultralytics; `none` loads nothing")
    parser.add_argument("--amp", action="store_true", help="mixed precision; the zoo's configs have it on already")
    parser.add_argument("--auto-scale-lr", action="store_true", help="scale the rate by auto_scale_lr.base_batch_size")


def run(args: argparse.Namespace) -> None:
    from mmuav.apis.training import train

    train(
        args.config, **common.flags(args, *common.DATA_FLAGS, *_FLAGS), options=common.parse_options(args.cfg_options)
    )
