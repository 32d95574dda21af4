"""`metrics.json`, the plots, and one self-contained page."""

import base64
import json
import os
import re
from pathlib import Path
from typing import Any

import jinja2

from mmuav.evaluation.mistakes import worst_false_alarms, worst_misses
from mmuav.evaluation.plots import plot_scores
from mmuav.evaluation.scoring import Scores
from mmuav.io.ownership import Ledger


def _ledger(out: Path) -> Ledger:
    """Takes in a report from before there were ledgers, whose page was written last."""
    ledger, page, metrics = Ledger(out), out / "report.html", out / "metrics.json"
    if not ledger.path.exists() and page.is_file() and b"<title>Detection scores</title>" in page.read_bytes():
        scored_a_model = metrics.is_file() and not re.search(rb'"model": ".*\.json"', metrics.read_bytes())
        own = [page, metrics, *([out / "predictions.json"] if scored_a_model else [])]
        own += [plot for plot in out.glob("*.png") if base64.b64encode(plot.read_bytes()) in page.read_bytes()]
        for path in own:
            if path.is_file() and path.stat().st_mtime <= page.stat().st_mtime:
                ledger.enter(path, path.read_bytes())
    return ledger


def write_predictions(results: list[dict], out: Path) -> Path:
    return _ledger(out).write("predictions.json", json.dumps(results).encode())


def write_report(scores: Scores, out: Path, **about: Any) -> dict[str, Any]:
    """`about` says what was scored, on which data. Gives the metrics."""
    metrics, ledger = {**scores.metrics(), **about}, _ledger(out)
    ledger.write("metrics.json", (json.dumps(metrics, indent=2, allow_nan=False) + "\n").encode())
    plots = plot_scores(scores)
    for name, picture in plots.items():
        ledger.write(f"{name}.png", picture)
    templates = jinja2.Environment(loader=jinja2.PackageLoader("mmuav", "evaluation"), autoescape=True)
    templates.filters.update(
        base64=lambda data: base64.b64encode(data).decode(),
        figure=lambda value: "n/a" if value is None else f"{value:.3f}",
        basename=os.path.basename,
    )
    mistakes = {"Worst misses": worst_misses(scores), "Worst false alarms": worst_false_alarms(scores)}
    page = templates.get_template("report.html").render(
        m=metrics, about=about, note=scores.note, plots=plots, mistakes=mistakes
    )
    ledger.write("report.html", page.encode(errors="backslashreplace"))
    return metrics
