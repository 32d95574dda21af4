"""Compare training runs: one table, and overlaid curves."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="a work directory")
    parser.add_argument("--out", type=Path, default=Path("comparison"), help="the folder for the CSV and the picture")


def run(args: argparse.Namespace) -> None:
    from mmuav.apis.comparing import compare
    from mmuav.apis.tables import as_text

    result = compare(args.runs, args.out)
    table = as_text([key, *(row[key] for row in result.rows)] for key in result.rows[0])
    print(table, *result.notes, f"Wrote {' and '.join(map(str, result.files))}", sep="\n")
