"""Arguments that commands share, and the way that they all end."""

import argparse
import contextlib
import io
import os
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from mmuav.errors import UserError
from mmuav.inference.backends import BACKENDS
from mmuav.io.urls import scrub

if TYPE_CHECKING:
    from mmuav.data.records import Corpus

MODEL_HELP = "a checkpoint, a work directory, or an exported file or folder"
DATA_HELP = "a dataset's folder or its data.yaml; `sample` is the bundled one"


def add_data_options(parser: argparse.ArgumentParser, required: bool | None = False) -> None:
    """With `required` None, the datasets are positional."""
    if required is None:
        parser.add_argument("data", nargs="+", metavar="DATA", help=DATA_HELP)
    else:
        parser.add_argument("--data", nargs="+", action="extend", required=required, help=f"{DATA_HELP}. One or more")
    parser.add_argument(
        "--class-map", nargs="+", action="extend", metavar="OLD=NEW", help="rename or merge classes; OLD= drops one"
    )
    parser.add_argument("--frame-stride", type=int, metavar="N", help="take every Nth frame of labelled videos")
    parser.add_argument(
        "--split-seed", type=int, metavar="N", help="chooses what is held out of data with no val split"
    )


def read_data(args: argparse.Namespace, quiet: bool = False) -> Corpus:
    from mmuav.data.classes import parse_class_map
    from mmuav.data.reading import read_corpus, summarise_problems

    stride = 1 if args.frame_stride is None else args.frame_stride
    corpus = read_corpus(args.data, parse_class_map(args.class_map or ()), stride, args.split_seed or 0)
    for line in () if quiet else summarise_problems(corpus.problems):
        tell(line)
    return corpus


def add_override_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cfg-options", nargs="+", action="extend", metavar="KEY=VALUE", help="override config keys")


def add_length_options(parser: argparse.ArgumentParser) -> None:
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--epochs", type=int)
    length.add_argument("--steps", type=int)
    length.add_argument("--minutes", type=float, help="fit the whole schedule, validation included, into this time")


def length_options(args: argparse.Namespace) -> dict[str, Any]:
    return {"train_cfg.max_epochs": args.epochs, "train_cfg.max_iters": args.steps, "train_cfg.minutes": args.minutes}


def add_config_options(parser: argparse.ArgumentParser, launcher: bool = True) -> None:
    parser.add_argument("config", help="a config file, or a name from `mmuav zoo`")
    add_override_option(parser)
    if launcher:
        add_data_options(parser)
        parser.add_argument("--work-dir", help="where results go")
        parser.add_argument("--launcher", choices=["none", "pytorch", "slurm", "mpi"], default="none")
        parser.add_argument("--local_rank", "--local-rank", type=int, default=0, help=argparse.SUPPRESS)


def config_options(args: argparse.Namespace, **more: Any) -> dict[str, Any]:
    """The command's arguments as dotted config keys."""
    from mmuav.engine.config import parse_options

    data = {f"data.{key}": getattr(args, key) for key in ("class_map", "frame_stride", "split_seed")}
    data["data.paths"] = args.data
    given = {key: getattr(args, key, None) for key in ("launcher", "work_dir")} | data | more
    return {**parse_options(args.cfg_options), **{key: value for key, value in given.items() if value is not None}}


def add_detector_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--iou-thr", type=float, help="boxes that overlap more are merged (default: the model's)")
    parser.add_argument("--max-detections", type=int, metavar="N", help="the most that one image may have")
    parser.add_argument("--size", type=int, help="the long side that frames are scaled to; 0 keeps their own")
    parser.add_argument("--tile", type=int, metavar="SIDE", help="cut full-size frames into tiles of this side")
    parser.add_argument("--backend", choices=BACKENDS, default="auto")


def detector_options(args: argparse.Namespace) -> dict[str, Any]:
    return {key: getattr(args, key) for key in ("iou_thr", "max_detections", "size", "tile", "backend")}


def tell(message: object) -> None:
    print(message, file=sys.stderr, flush=True)


def execute(parser: argparse.ArgumentParser, argv: Sequence[str] | None = None, run: Callable | None = None) -> None:
    """Parse and run. A user's mistake or a failed write ends with its message, not a traceback."""
    words = sys.argv[1:] if argv is None else argv
    try:
        with contextlib.redirect_stderr(complaint := io.StringIO()):  # argparse quotes what it refuses
            args = parser.parse_args(words)
    finally:
        sys.stderr.write(scrub(complaint.getvalue(), words))
    warnings.formatwarning = lambda message, *args, **kwargs: f"warning: {message}\n"  # type: ignore[assignment]
    warnings.filterwarnings("ignore", category=FutureWarning)  # upstream's use of torch, which users cannot change
    warnings.filterwarnings("ignore", "torch.meshgrid|In MMCV v1|Image size .* decompression bomb")
    try:
        (run or args.run)(args)
        sys.stdout.flush()
    except UserError as error:
        sys.exit(scrub(f"error: {error}", words))
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except KeyboardInterrupt as stop:
        tell(str(stop) or "Stopped.")
        sys.exit(128 + getattr(stop, "number", signal.SIGINT))


def run_tool(command: Any) -> None:
    """Run one command's module as a script under `tools/`."""
    parser = argparse.ArgumentParser(description=command.__doc__)
    command.add_arguments(parser)
    execute(parser, run=command.run)
