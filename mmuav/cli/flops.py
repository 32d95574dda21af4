"""Count a config's parameters and operations."""

import argparse

from mmuav.cli.common import add_config_options, parse_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_options(parser, launcher=False)
    parser.add_argument("--shape", type=int, nargs=2, default=[640, 640], metavar=("WIDTH", "HEIGHT"))
    parser.add_argument(
        "--num-images", type=int, help="MMDetection's flag; no effect, as the count is exact for --shape"
    )


def run(args: argparse.Namespace) -> None:
    from mmuav.apis.measuring import model_size
    from mmuav.engine.config import load_config
    from mmuav.structures.framing import round_up

    width, height = (round_up(side, 32) for side in args.shape)
    size = model_size(load_config(args.config, parse_options(args.cfg_options)), width, height)
    print(f"Input shape: {width}x{height}\nFlops: {size['gflops']:.2f} G (twice the multiply-adds, folded)")
    print(f"Params: {size['parameters']:,} ({size['folded_parameters']:,} folded)")
