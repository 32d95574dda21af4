"""A table's results as Markdown, CSV, and a plot of accuracy against latency."""

import re
import statistics
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from mmuav.apis.reproduce.run import Run
from mmuav.apis.reproduce.table import FIGURES, SCORES, Row, Table
from mmuav.apis.tables import as_csv
from mmuav.evaluation.plots import literal, png
from mmuav.io.ownership import Ledger

_ALWAYS = ("mAP_50", "mAP", "parameters", "gflops", "fps")


@dataclass(frozen=True)
class Result:
    """`values` has each figure once for every seed that gave it."""

    row: Row
    values: dict[str, list[float]]
    status: str

    @classmethod
    def of(cls, row: Row, out: Path) -> Result:
        runs = Run.all_of(out, row.config) if row.config else []
        figures = [run.figures for run in runs]
        values = {key: [found[key] for found in figures if key in found] for key in FIGURES}
        failures = "; ".join(f"{run.folder.name} failed: {run.failure}" for run in runs if run.failure)
        return cls(row, values, failures or ("" if values["mAP"] else "not run" if row.config else "not built"))

    def mean(self, key: str) -> float | None:
        return statistics.mean(self.values[key]) if self.values[key] else None

    def deviation(self, key: str) -> float | None:
        return statistics.stdev(self.values[key]) if len(self.values[key]) > 1 else None


def _text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(str(text).split()))


def _number(key: str, value: float | None) -> str:
    return "" if value is None else f"{value:.{3 if key in SCORES else 2 if key == 'parameters' else 1}f}"


def _markdown(table: Table, results: list[Result], method: list[str]) -> str:
    quoted = {key for row in table.rows for key in row.paper}
    keys = [key for key in FIGURES if key in quoted or key in _ALWAYS]
    head = [name for key in keys for name in (FIGURES[key], f"Paper's {FIGURES[key]}")[: 1 + (key in quoted)]]
    lines = [["Row", "Seeds", *head, "Note"], ["---"] * (len(head) + 3)]
    for result in results:
        cells = [_text(result.row.name), str(len(result.values["mAP"]))]
        for key in keys:
            spread = result.deviation(key) if key in SCORES else None
            cells.append(_number(key, result.mean(key)) + ("" if spread is None else f" ± {_number(key, spread)}"))
            cells += [_number(key, result.row.paper.get(key))] * (key in quoted)
        lines.append([*cells, _text(result.status)])
    notes = [
        *(f"Measured here: {_text(line)}." for line in method),
        "± is the standard deviation over seeds. Sizes are folded, GFLOPs are at 640 x 640, and the rate is PyTorch's "
        "at batch 1, from a frame in to boxes out.",
    ]
    if quoted:
        notes.append(f"The paper's figures are from its machine and data: {_text(table.paper_data or 'not named')}.")
    grid = "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
    return f"# {_text(table.title or table.name)}\n\n{grid}\n" + "\n".join(notes) + "\n"


def _csv(results: list[Result]) -> bytes:
    lines: list[list] = [
        ["row", "config", "seeds", *(x for k in FIGURES for x in (k, f"{k}_std", f"paper_{k}")), "note"]
    ]
    for result in results:
        row, seeds = result.row, len(result.values["mAP"])
        figures = (x for key in FIGURES for x in (result.mean(key), result.deviation(key), row.paper.get(key)))
        lines.append([row.name, row.config.stem if row.config else "", seeds, *figures, result.status])
    return as_csv(lines)


def _plot(results: list[Result]) -> Figure:
    figure = Figure((7.5, 5), layout="constrained")
    axes = figure.add_subplot(xlabel="milliseconds a frame", ylabel="AP")
    for result in results:
        point = (1000 / statistics.mean(result.values["fps"]), statistics.mean(result.values["mAP"]))
        axes.errorbar(*point, yerr=result.deviation("mAP"), marker="o", capsize=3)
        axes.annotate(literal(result.row.name), point, (3, 3), textcoords="offset points", fontsize=8)
    axes.margins(0.15)
    axes.grid(alpha=0.3)
    return figure


def write_tables(table: Table, out: Path) -> list[Path]:
    """Gives the files, the Markdown first."""
    results = [Result.of(row, out) for row in table.rows]
    runs = [run for row in table.rows if row.config for run in Run.all_of(out, row.config)]
    page = _markdown(table, results, sorted({run.method for run in runs if run.figures}))
    files = dict(md=page.encode(errors="backslashreplace"), csv=_csv(results))
    if timed := [result for result in results if result.values["fps"] and result.values["mAP"]]:
        files["png"] = png(_plot(timed))
    return [Ledger(out).write(f"{table.name}.{suffix}", content) for suffix, content in files.items()]
