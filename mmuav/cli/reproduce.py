"""Train, test and time each row of a paper's table."""

import argparse
import functools
from pathlib import Path

from mmuav.cli import common
from mmuav.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", help="rsb_2, rsb_3, rsb_4, rescbam_4, rescbam_7, or a YAML file like theirs")
    common.add_data_options(parser, required=True)
    parser.add_argument("--out", type=Path, help="where runs and tables go (default: work_dirs/TABLE)")
    parser.add_argument("--recipe", default="paper", help="paper, fast, or a config whose recipe every row takes")
    common.add_length_options(parser)
    parser.add_argument("--seeds", type=int, default=1, metavar="N", help="run each row with seeds 0 to N - 1")
    parser.add_argument("--rows", nargs="+", action="extend", help="only these, by name or config")
    parser.add_argument("--processes", type=int, default=1, metavar="N", help="train each run on N processes or GPUs")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="do N runs at once, sharing the cores")
    parser.add_argument("--protocol", choices=["coco", "ultralytics"], default="coco")
    common.add_override_option(parser)


def run(args: argparse.Namespace) -> None:
    from mmuav.apis.reproduce.table import read_table
    from mmuav.zoo import find_config

    table = read_table(args.table)
    rows, out = table.chosen(args.rows), args.out or Path("work_dirs", table.name)
    recipe = None if args.recipe == "paper" else find_config("yolov11_fast" if args.recipe == "fast" else args.recipe)
    from mmuav.apis.reproduce.running import Plan, reproduce

    options = common.config_options(args)
    plan = Plan(rows, args.seeds, recipe, options, args.protocol, args.processes, args.jobs)
    written, failed = reproduce(table, plan, out, functools.partial(print, flush=True))
    print(f"\n{written[0].read_text('utf-8')}\nWrote {', '.join(map(str, written))}")
    if failed:
        raise UserError(f"{len(failed)} of the runs failed, such as {failed[0]}: see {failed[0].log}")
