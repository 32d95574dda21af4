"""Running a table: each run in a process of its own, so that one that fails or is killed takes no other with it."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mmuav.apis.reproduce.report import write_tables
from mmuav.apis.reproduce.run import Run, compose
from mmuav.apis.reproduce.table import Row, Table
from mmuav.apis.reproduce.timing import time_rows
from mmuav.data.reading import records_of
from mmuav.data.records import spread
from mmuav.engine import machine
from mmuav.engine.fit import read_data
from mmuav.engine.work_dir import claim
from mmuav.errors import UserError
from mmuav.interrupts import Interrupted, deferred_signals
from mmuav.io.ownership import refuse_inside_dataset
from mmuav.zoo import CONFIGS

_TIMED_FRAMES = 15


@dataclass(frozen=True)
class Plan:
    """`recipe` replaces the table's, for every row. `options` are dotted config keys, the data's among them."""

    rows: Sequence[Row]
    seeds: int = 1
    recipe: Path | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    protocol: str = "coco"
    processes: int = 1
    jobs: int = 1


def _cause(run: Run, code: int) -> str:
    if code < 0:
        return f"ended by {signal.Signals(-code).name}" + ", perhaps for want of memory" * (-code == signal.SIGKILL)
    lines = run.log.read_text(errors="replace").splitlines()[-40:]
    return next((line for line in reversed(lines) if "error" in line.lower()), f"exit code {code}")[:300]


def _search_path(folders: Sequence[str | None]) -> str:
    """A row's `custom_imports` may lie beside its config, and a run's copy of that lies elsewhere."""
    return os.pathsep.join(
        folder for folder in folders if folder and not Path(folder).is_relative_to(CONFIGS.resolve())
    )


def _train_and_test(runs: Sequence[Run], plan: Plan, tell: Callable[[Run, str], None]) -> None:
    """`plan.jobs` at a time. A signal is passed on, and each run is given the time to save."""
    waiting = [(run, commands) for run in runs if (commands := run.commands(plan.processes))]
    threads = dict(OMP_NUM_THREADS=str(max(machine.cores_per_process() // plan.jobs, 1))) if plan.jobs > 1 else {}
    folders = [os.environ.get("PYTHONPATH"), *(str(row.config.parent) for row in plan.rows if row.config)]
    environment = os.environ | threads | dict(PYTHONPATH=_search_path(folders))
    active: dict[subprocess.Popen, tuple[Run, list[list[str]]]] = {}

    def stop() -> None:
        for process in active:
            process.terminate()

    with deferred_signals(stop) as signals:
        while active or (waiting and not signals):
            while waiting and not signals and len(active) < plan.jobs:
                run, (command, *later) = waiting.pop(0)
                tell(run, f"{'training' if later else 'testing'}; see {run.log}")
                with run.log.open("ab") as log:
                    process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
                active[process] = run, later
            time.sleep(0.1)
            for process in [process for process in active if process.poll() is not None]:
                run, later = active.pop(process)
                if process.returncode and not signals:
                    run.fail(_cause(run, process.returncode))
                    tell(run, f"failed: {run.failure}")
                elif later:
                    waiting.insert(0, (run, later))
                elif "mAP" in run.figures:
                    tell(run, f"AP50 {run.figures['mAP_50']:.3f}, AP {run.figures['mAP']:.3f}")
    if signals:
        raise Interrupted(signals[0], "Stopped. The same command goes on.")


def reproduce(table: Table, plan: Plan, out: Path, say: Callable[[str], Any] = print) -> tuple[list[Path], list[Run]]:
    """Gives the tables and the runs that failed. Tables are rewritten as results come, and hold earlier runs too."""
    refuse_inside_dataset(out)
    if min(plan.seeds, plan.processes, plan.jobs) < 1:
        raise UserError("--seeds, --processes and --jobs must be 1 or more")
    configs = {
        row.config: compose(row.config, plan.recipe or (None if row.own_recipe else table.recipe), plan.options)
        for row in plan.rows
        if row.config
    }
    first = next(iter(configs.values()))
    if any("data" not in config for config in configs.values()):
        raise UserError(f"{table.name}: every config must inherit mmuav::_base_/datasets/any.py")
    timed = spread(records_of(read_data(first), "val"), _TIMED_FRAMES)
    with contextlib.ExitStack() as stack:
        stack.callback(claim(out, resume=True).release)
        runs = []
        for seed in range(plan.seeds):  # every row once, before any row twice
            for path, config in configs.items():
                config.merge_from_dict({"data.paths": first.data.paths, "randomness.seed": seed})
                runs.append(Run.of(out, path, seed))
                runs[-1].prepare(config, plan.protocol)

        def tell(run: Run, news: str) -> None:
            say(f"{run}: {news}")
            write_tables(table, out)

        _train_and_test(runs, plan, tell)
        say("Timing")  # last, so that nothing else is running
        built = dict.fromkeys(row.config for row in table.rows if row.config)
        time_rows([Run.all_of(out, config) for config in built], timed)
        return write_tables(table, out), [run for run in runs if run.failure]
