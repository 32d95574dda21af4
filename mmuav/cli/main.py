"""Find small drones in camera images, and tell them from birds and aircraft."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any

from mmuav import __version__
from mmuav.cli import (
    browse,
    compare,
    convert,
    data_check,
    data_convert,
    data_draw,
    demo,
    detect,
    export,
    heatmap,
    learn,
    reproduce,
    test,
    train,
    watch,
    zoo,
)
from mmuav.cli.common import add_command, execute


def _add(commands: Any, **modules: Any) -> None:
    for name, module in modules.items():
        add_command(commands.add_parser(name, help=module.__doc__, description=module.__doc__), module)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="mmuav", description=__doc__)
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    _add(commands, train=train, test=test, detect=detect, export=export, convert=convert)
    _add(commands, watch=watch, learn=learn)
    _add(commands, zoo=zoo, reproduce=reproduce, demo=demo)
    _add(commands, browse=browse, compare=compare, heatmap=heatmap)
    data = commands.add_parser("data", help="Check, convert or draw a dataset.")
    _add(data.add_subparsers(required=True, metavar="COMMAND"), check=data_check, convert=data_convert, draw=data_draw)
    try:
        execute(parser, argv)
    except ModuleNotFoundError as error:  # as on a camera box
        sys.exit(f"error: this needs {error.name}, which comes with the full install: `pip install .` in a clone")
