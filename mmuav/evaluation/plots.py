"""Curves and the confusion matrix, as PNG."""

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from mmuav.evaluation.protocols import RECALL_POINTS
from mmuav.evaluation.scoring import Scores
from mmuav.evaluation.sweep import f1
from mmuav.io.drawing import legible

type History = Sequence[dict[str, Any]]
_MOST_CLASSES = 12  # more lines or cells than this cannot be read


def literal(text: str, longest: int = 40) -> str:
    """Matplotlib reads dollar signs as mathematics, and leaves a leading underscore out of the legend."""
    return " " + legible(text)[:longest].replace("$", r"\$")


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the page's tables have the names that the font lacks
        figure.savefig(buffer, format="png", dpi=90, pil_kwargs=dict(compress_level=1))
    return buffer.getvalue()


def _lines(x: np.ndarray, rows: np.ndarray, names: Sequence[str], across: str, up: str) -> Figure:
    figure = Figure((5.4, 4))
    axes = figure.add_axes((0.11, 0.12, 0.86, 0.85), xlim=(0, 1), ylim=(0, 1.02), xlabel=across, ylabel=up)
    for row, name in zip(rows, names) if len(names) <= _MOST_CLASSES else ():
        axes.plot(x, row, linewidth=1.2, label=literal(name))
    if len(names) > 1:
        axes.plot(x, rows.mean(0), "k", linewidth=2.2, label=" mean")
    axes.grid(alpha=0.3)
    axes.legend(fontsize=8)
    return figure


def _confusion(table: np.ndarray, classes: Sequence[str]) -> Figure:
    figure = Figure((5.4, 4))
    axes = figure.add_axes((0.25, 0.27, 0.72, 0.7), xlabel="predicted", ylabel="true")
    shares = table / np.maximum(table.sum(1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    if len(classes) <= _MOST_CLASSES:
        names = [literal(name, 16) for name in (*classes, "background")]
        axes.set_xticks(range(len(names)), names, rotation=40, ha="right", fontsize=8)
        axes.set_yticks(range(len(names)), names, fontsize=8)
        for (row, column), count in np.ndenumerate(table):
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, str(count or ""), ha="center", va="center", color=colour, fontsize=8)
    return figure


def plot_scores(scores: Scores) -> dict[str, bytes]:
    sweep, thresholds = scores.sweep, np.linspace(0, 1, 201)
    labels, once = np.flatnonzero(sweep.present), np.ones(len(scores.records))
    names = [scores.classes[label] for label in labels]
    precision, recall = (table[labels] for table in sweep.at(thresholds))
    by_recall = np.array([sweep.precision_by_recall(label, once) for label in labels])
    figures = dict(
        pr_curve=_lines(RECALL_POINTS, by_recall, names, "recall", "precision"),
        f1_curve=_lines(thresholds, f1(precision, recall), names, "confidence", "F1"),
        precision_curve=_lines(thresholds, np.where(recall > 0, precision, np.nan), names, "confidence", "precision"),
        recall_curve=_lines(thresholds, recall, names, "confidence", "recall"),
        confusion_matrix=_confusion(scores.confusion, scores.classes),
    )
    return {name: png(figure) for name, figure in figures.items()}


def _losses(*histories: History) -> list[str]:
    return sorted({key for history in histories for entry in history for key in entry if key.startswith("loss_")})


def _curve(history: History, across: str, up: str) -> np.ndarray:
    return np.reshape([(entry[across], entry[up]) for entry in history if up in entry], (-1, 2)).T


def plot_history(history: History) -> Figure:
    figure = Figure((11, 4))
    for axes, names, marker in zip(figure.subplots(1, 2), (_losses(history), ("mAP", "mAP_50", "f1")), ("", "o")):
        for name in names:
            axes.plot(*_curve(history, "iter", name), marker=marker, label=name)
        axes.set(xlabel="step", **(dict(ylim=(0, 1)) if marker else dict(yscale="log")))
        axes.grid(alpha=0.3)
        if names:
            axes.legend()
    return figure


def plot_runs(histories: Mapping[str, History]) -> Figure:
    """A panel for each score and loss, with a line for each run."""
    panels = [("iter", "mAP"), ("iter", "mAP_50"), ("seconds", "mAP_50")]
    panels += [("iter", name) for name in ("loss", *_losses(*histories.values()))]
    rows = -(-len(panels) // 3)
    figure = Figure((13, 3.4 * rows + 0.1 * len(histories)), layout="constrained")
    for place, (across, up) in enumerate(panels, 1):
        axes = figure.add_subplot(rows, 3, place, xlabel="step" if across == "iter" else across, ylabel=up)
        for number, (name, history) in enumerate(histories.items()):
            style: dict = dict(color=f"C{number % 10}", linestyle=("-", "--", ":", "-.")[number // 10 % 4])
            axes.plot(*_curve(history, across, up), marker=".", label=literal(name, 60), **style)
        if up.startswith("loss"):
            axes.set_yscale("log")
        else:
            axes.update_datalim([(0, 0)])
            axes.autoscale_view()
        axes.grid(alpha=0.3)
    figure.legend(handles=figure.axes[0].lines, loc="outside upper center", ncols=3)
    return figure
