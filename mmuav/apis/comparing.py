"""Training runs side by side: their scores, their curves, and where their configs differ."""

import ast
import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmuav.apis.tables import as_csv
from mmuav.checkpoints.format import LAST, latest_checkpoint, read_checkpoint
from mmuav.engine.train_loop import LoopState
from mmuav.engine.unread_keys import READ
from mmuav.errors import UserError
from mmuav.evaluation.plots import plot_runs, png
from mmuav.io.ownership import Ledger, refuse_inside_dataset

_SCORES = ("mAP", "mAP_50", "precision", "recall", "f1", "best_score_thr")
# These say where a run was started, or how it would be tested, and not what it did.
_BESIDE_THE_POINT = ("work_dir", "resume", "launcher", "runner_type", "test_dataloader", "test_evaluator", "test_cfg")
_COPIED_INTO_DATASETS = ("metainfo", "framing")
UNKNOWN = "?"


@dataclass(frozen=True)
class Compared:
    """`rows` has a dict for each run: its results, then the dotted config keys in which the runs differ."""

    rows: list[dict[str, Any]]
    notes: list[str]
    files: list[Path]


@dataclass(frozen=True)
class _Run:
    """Where `config` is not `complete`, a section that it lacks is unknown, not unset."""

    meta: dict
    state: LoopState | None
    config: dict
    complete: bool
    validation: str | None


def _literals_in(path: Path) -> dict[str, Any]:
    """A config file's plain assignments. It is parsed, never run."""
    values = {}
    with contextlib.suppress(OSError, SyntaxError, ValueError):
        for statement in ast.parse(path.read_bytes()).body:
            match statement:
                case ast.Assign(targets=[ast.Name(id=key)], value=value) if key in READ:
                    with contextlib.suppress(ValueError, TypeError):
                        values[key] = ast.literal_eval(value)
    return values


def _read_run(place: Path) -> _Run:
    path = latest_checkpoint(place) if place.is_dir() else place
    if path is None:
        raise UserError(f"{place}: holds no {LAST}, so it is not a run's work directory")
    checkpoint = read_checkpoint(path)
    if "training" not in checkpoint:
        raise UserError(f"{path} holds weights only. Give the work directory, or its {LAST}.")
    training = checkpoint["training"]
    config = training["config"]
    complete = training["source"] is not None
    if not complete:  # a checkpoint of format version 1 has only a few sections
        config = _literals_in(path.with_name("config.py")) | config
    if config.get("resume"):
        config["load_from"] = UNKNOWN  # it names the run's own checkpoint by now
    state = LoopState(**training["loop"]) if training["loop"] else None
    for entry in state.history if state else ():
        entry.update({name.removeprefix("bbox_"): value for name, value in entry.items()})  # as CocoMetric has them
    return _Run(checkpoint["meta"], state, config, complete, training["splits"].get("val"))


def _leaves(value: Any, key: str) -> Iterator[tuple[str, Any]]:
    """By the dotted keys that `--cfg-options` takes."""
    is_list = isinstance(value, list | tuple)
    if isinstance(value, dict) or (is_list and any(isinstance(item, dict) for item in value)):
        for name, item in enumerate(value) if is_list else value.items():
            if not (key.endswith(".dataset") and name in _COPIED_INTO_DATASETS):
                yield from _leaves(item, f"{key}.{name}" if key else str(name))
    elif value is not None:
        yield key, list(value) if is_list else value


def _differences(runs: Sequence[_Run]) -> dict[str, list[Any]]:
    settings = [dict(_leaves(run.config, "")) for run in runs]
    differences = {}
    for key in sorted(set[str]().union(*settings)):
        section = key.partition(".")[0]
        values = [
            own.get(key) if run.complete or section in run.config else UNKNOWN for run, own in zip(runs, settings)
        ]
        known = [value for value in values if value != UNKNOWN]
        if section not in _BESIDE_THE_POINT and any(value != known[0] for value in known):
            differences[key] = values
    return differences


def _results(run: _Run) -> dict[str, Any]:
    model, state = run.meta["model"], run.state
    parts = [model[key] for key in ("backbone", "neck", "bbox_head") if isinstance(model.get(key), dict)]
    best = state.best_metrics if state else {}
    return dict(
        model=" ".join(part["type"].rpartition(".")[2] for part in parts or [model]),
        epochs=run.meta["epoch"],
        steps=run.meta["iter"],
        progress=state and round(min(state.progress, 1), 3),
        minutes=state and round(state.seconds / 60, 2),
        best_step=best.get("iter"),
        **{name: round(best[name], 4) if name in best else None for name in _SCORES},
    )


def _names(places: Sequence[Path]) -> list[str]:
    """Each path, less the folder that they all share."""
    paths = [Path(os.path.abspath(place)) for place in places]
    shared = os.path.commonpath([path.parent for path in paths])
    return [str(path.relative_to(shared)) for path in paths]


def compare(runs: Sequence[str | Path], out: str | Path | None = None) -> Compared:
    """`runs` are work directories. With `out`, `comparison.csv` and `comparison.png` are written there."""
    if not runs:
        raise UserError("There are no runs to compare")
    if out:
        refuse_inside_dataset(Path(out))
    places = [Path(run) for run in runs]
    named = {name: _read_run(place) for name, place in zip(_names(places), places)}
    differences = _differences(list(named.values()))
    rows = [
        dict(run=name, **_results(run)) | {key: values[number] for key, values in differences.items()}
        for number, (name, run) in enumerate(named.items())
    ]
    notes = [
        f"{name} is from before 0.3.0 and has no readable config.py, so most of its config is unknown."
        for name, run in named.items()
        if not run.complete and "optim_wrapper" not in run.config
    ]
    if len({run.validation for run in named.values()} - {None}) > 1:
        notes.append("The runs were validated on different images or labels, so their scores are not comparable.")
    if not out:
        return Compared(rows, notes, [])
    curves = plot_runs({name: run.state.history if run.state else [] for name, run in named.items()})
    files = dict(csv=as_csv([rows[0], *(row.values() for row in rows)]), png=png(curves))
    return Compared(rows, notes, [Ledger(Path(out)).write(f"comparison.{x}", content) for x, content in files.items()])
