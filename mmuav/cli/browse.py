"""Show what a config feeds its model, after sampling and augmentation."""

import argparse
from pathlib import Path
from typing import Any

from mmuav.cli import common
from mmuav.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_config_options(parser, launcher=False)
    common.add_data_options(parser)
    parser.add_argument("--output-dir", type=Path, help="the folder for the pictures")
    parser.add_argument("--split", choices=["train", "val", "test"], default="train", help="which dataloader")
    parser.add_argument("--count", type=int, default=64, metavar="N", help="how many samples (default: 64)")
    parser.add_argument("--not-show", action="store_true", help="open no window, as when there is no screen")
    parser.add_argument("--show-interval", type=float, default=2, metavar="SECONDS", help="0 waits for a key")


def _window() -> Any:
    """None where there is no screen. OpenCV's windows would abort the process there."""
    from matplotlib import pyplot

    figure = pyplot.figure("mmuav browse")
    if figure.canvas.required_interactive_framework:
        figure.show()
        return figure
    pyplot.close(figure)
    return None


def _show(window: Any, picture: Any, seconds: float) -> None:
    from matplotlib import pyplot

    if not pyplot.get_fignums():  # the user closed it
        return
    window.clear()
    window.add_axes((0, 0, 1, 1)).imshow(picture[:, :, ::-1])
    window.canvas.draw_idle()
    window.waitforbuttonpress(seconds or -1)


def run(args: argparse.Namespace) -> None:
    window = None if args.not_show else _window()
    if not (window or args.output_dir):
        raise UserError("With no window to show the pictures in, they need an --output-dir")
    from mmuav.apis.browsing import browse

    count = 0
    for picture in browse(args.config, args.output_dir, args.split, args.count, common.config_options(args)):
        count += 1
        if window:
            _show(window, picture, args.show_interval)
    if args.output_dir:
        print(f"Wrote {count} pictures to {args.output_dir}")
