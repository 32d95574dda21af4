"""Arguments that commands share, and the way that they all end."""

import argparse
import contextlib
import importlib
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmuav.apis.arguments import tell
from mmuav.engine.memory import ask_for_huge_pages
from mmuav.errors import UserError
from mmuav.inference.backends import BACKENDS
from mmuav.io.urls import scrub

if TYPE_CHECKING:
    from mmuav.data.records import Corpus

MODEL_HELP = "a checkpoint, a work directory, an export, or the zoo name of bundled weights"
DATA_FLAGS = ("data", "class_map", "frame_stride", "split_seed")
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


def flags(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those of `names` that the command has, as keywords."""
    return {name: value for name, value in vars(args).items() if name in names}


def read_data(args: argparse.Namespace, quiet: bool = False) -> Corpus:
    from mmuav.apis import arguments

    return arguments.read_data(**flags(args, *DATA_FLAGS), say=(lambda line: None) if quiet else tell)


def add_override_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cfg-options", nargs="+", action="extend", metavar="KEY=VALUE", help="override config keys")


def add_length_options(parser: argparse.ArgumentParser) -> None:
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--epochs", type=int)
    length.add_argument("--steps", type=int)
    length.add_argument("--minutes", type=float, help="fit the whole schedule, validation included, into this time")


def add_config_options(parser: argparse.ArgumentParser, launcher: bool = True) -> None:
    parser.add_argument("config", help="a config file, or a name from `mmuav zoo`")
    add_override_option(parser)
    if launcher:
        add_data_options(parser)
        parser.add_argument("--work-dir", help="where results go")
        parser.add_argument("--launcher", choices=["none", "pytorch", "slurm", "mpi"])
        parser.add_argument("--local_rank", "--local-rank", type=int, default=0, help=argparse.SUPPRESS)


def parse_options(entries: Sequence[str] | None) -> dict[str, Any]:
    """`--cfg-options`, as MMDetection reads them."""
    if not entries:
        return {}
    if bad := [entry for entry in entries if "=" not in entry]:
        raise UserError(f"--cfg-options takes KEY=VALUE, not {bad[0]!r}")
    from mmengine.config import DictAction

    pairs = (entry.split("=", 1) for entry in entries)
    return {key: DictAction._parse_iterable(value) for key, value in pairs}


def config_options(args: argparse.Namespace) -> dict[str, Any]:
    """The command's arguments as dotted config keys."""
    from mmuav.apis.arguments import as_options

    given = flags(args, *DATA_FLAGS, "work_dir", "launcher", "epochs", "steps", "minutes")
    return parse_options(args.cfg_options) | as_options(**given)


def add_detector_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--iou-thr", type=float, help="boxes that overlap more are merged (default: the model's)")
    parser.add_argument("--max-detections", type=int, metavar="N", help="the most that one image may have")
    parser.add_argument("--size", type=int, help="the long side that frames are scaled to; 0 keeps their own")
    parser.add_argument("--tile", type=int, metavar="SIDE", help="cut full-size frames into tiles of this side")
    parser.add_argument("--backend", choices=BACKENDS, default="auto")


def detector_options(args: argparse.Namespace) -> dict[str, Any]:
    return flags(args, "iou_thr", "max_detections", "size", "tile", "backend")


def add_command(parser: argparse.ArgumentParser, command: Any) -> None:
    command.add_arguments(parser)
    parser.add_argument(
        "--custom-imports", nargs="+", action="extend", metavar="MODULE", help="import your parts: modules or .py files"
    )
    parser.set_defaults(run=command.run)


def _import_user_module(name: str) -> None:
    path = Path(name).resolve()
    folder, module = (path.parent, path.stem) if name.endswith(".py") else (Path.cwd(), name)
    # The processes that a command starts need it too.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(folder)]))
    sys.path.append(str(folder))
    try:
        importlib.import_module(module)
    except Exception as error:  # a user's module may raise anything
        raise UserError(f"--custom-imports {name}: {type(error).__name__}: {error}") from error


def execute(parser: argparse.ArgumentParser, argv: Sequence[str] | None = None) -> None:
    """Parse and run. A user's mistake or a failed write ends with its message, not a traceback."""
    ask_for_huge_pages()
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
        for name in args.custom_imports or ():
            _import_user_module(name)
        args.run(args)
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
    add_command(parser, command)
    execute(parser)
