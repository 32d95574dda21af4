"""The keywords that the calls share."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mmuav.data.records import Corpus
    from mmuav.structures.spec import ModelSpec

type Data = str | Path | Sequence[str | Path]
type ClassMap = Mapping[str, str] | Sequence[str] | None
type Say = Callable[[str], Any]


def tell(message: object) -> None:
    print(message, file=sys.stderr, flush=True)


def paths_of(data: Data) -> list[str]:
    return [os.fspath(path) for path in ([data] if isinstance(data, str | os.PathLike) else data)]


def _renames(class_map: ClassMap) -> list[str]:
    if isinstance(class_map, Mapping):
        return [f"{old}={new or ''}" for old, new in class_map.items()]
    return [class_map] if isinstance(class_map, str) else list(class_map or ())


def read_data(
    data: Data,
    class_map: ClassMap = None,
    frame_stride: int | None = None,
    split_seed: int | None = None,
    spec: ModelSpec | None = None,
    say: Say = tell,
) -> Corpus:
    """Data with no val split gets the one that the model of `spec` was trained without."""
    from mmuav.data.classes import parse_class_map
    from mmuav.data.reading import read_corpus, summarise_problems

    held_out = spec.held_out_for(split_seed) if spec else ()
    if split_seed is None:
        split_seed = spec.split_seed if spec else 0
    stride = 1 if frame_stride is None else frame_stride
    corpus = read_corpus(paths_of(data), parse_class_map(_renames(class_map)), stride, split_seed, held_out)
    for line in summarise_problems(corpus.problems):
        say(line)
    return corpus


def as_options(
    data: Data | None = None,
    class_map: ClassMap = None,
    frame_stride: int | None = None,
    split_seed: int | None = None,
    work_dir: str | Path | None = None,
    epochs: int | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    launcher: str | None = None,
) -> dict[str, Any]:
    """Those that are given, as dotted config keys."""
    options = {
        "data.paths": data and paths_of(data),
        "data.class_map": _renames(class_map) or None,
        "data.frame_stride": frame_stride,
        "data.split_seed": split_seed,
        "work_dir": work_dir and os.fspath(work_dir),
        "train_cfg.max_epochs": epochs,
        "train_cfg.max_iters": steps,
        "train_cfg.minutes": minutes,
        "randomness.seed": seed,
        "launcher": launcher,
    }
    return {key: value for key, value in options.items() if value is not None}
