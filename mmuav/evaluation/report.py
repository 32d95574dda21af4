"""`metrics.json`, the plots, and one self-contained page."""

import base64
import json
import os
from pathlib import Path
from typing import Any

import jinja2

from mmuav.evaluation.mistakes import worst_false_alarms, worst_misses
from mmuav.evaluation.plots import plot_scores
from mmuav.evaluation.scoring import Scores
from mmuav.io.files import replacing, write_text


def write_report(scores: Scores, out: Path, **about: Any) -> dict[str, Any]:
    """`about` says what was scored, on which data. Gives the metrics."""
    metrics = {**scores.metrics(), **about}
    write_text(out / "metrics.json", json.dumps(metrics, indent=2, allow_nan=False) + "\n")
    plots = plot_scores(scores)
    for name, picture in plots.items():
        with replacing(out / f"{name}.png") as stream:
            stream.write(picture)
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
    write_text(out / "report.html", page)
    return metrics
