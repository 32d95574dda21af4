"""The size and speed of a table's rows. They take turns frame by frame, so a busy spell falls on all of them."""

import itertools
import statistics
import time
from collections.abc import Iterator, Sequence

from mmuav.apis.measuring import model_size
from mmuav.apis.reproduce.run import Run
from mmuav.checkpoints.format import read_checkpoint, spec_of
from mmuav.data.pixels import read_for_scoring
from mmuav.data.records import Record
from mmuav.engine.config import load_config
from mmuav.engine.fit import fit_to_spec
from mmuav.inference.detector import Detector

_WARM_UP = 2


def _turns(run: Run, records: Sequence[Record]) -> Iterator[None]:
    """Yields after each frame. The rate is from a frame in to boxes out: PyTorch, batch 1, the median."""
    try:
        config = load_config(run.folder / "asked.py")
        detector = Detector(run.folder)
        fit_to_spec(config, spec_of(read_checkpoint(run.folder)))
        size, times = model_size(config), []
        for record in [*records[:1]] * _WARM_UP + [*records]:
            frame, began = read_for_scoring(record), time.perf_counter()
            detector(frame)
            times.append(time.perf_counter() - began)
            yield
    except Exception as error:  # a row's model may raise anything
        run.fail(f"{type(error).__name__}: {error}"[:300])
        return
    fps = 1 / statistics.median(times[_WARM_UP:])
    run.record(parameters=size["folded_parameters"] / 1e6, gflops=size["gflops"], fps=fps)


def time_rows(rows: Sequence[Sequence[Run]], records: Sequence[Record]) -> None:
    """Times one scored run of each row. A new row has them all timed again, since only then do they compare."""
    runs = [run for row in rows for run in [run for run in row if "mAP" in run.figures][:1]]
    if any("fps" not in run.figures for run in runs):
        for _ in itertools.zip_longest(*(_turns(run, records) for run in runs)):
            pass
