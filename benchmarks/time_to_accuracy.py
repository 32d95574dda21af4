"""Score our runs and the checkpoints that peer_train.py keeps with one evaluator, and plot AP against time.

Rows are added to a CSV file, so a curve that took an hour is measured once.
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

from matplotlib.figure import Figure
from peer import load_peer

from mmuav import Detector
from mmuav.checkpoints.format import LAST, read_checkpoint
from mmuav.data.reading import read_corpus
from mmuav.evaluation.plots import png
from mmuav.evaluation.predictions import SCORING_THRESHOLD, predict
from mmuav.evaluation.scoring import Scores
from mmuav.evaluation.tables import Found
from mmuav.structures.detections import Detections

COLUMNS = ("series", "seconds", "AP50", "AP")


class PeerDetector:
    """As much of `Detector` as scoring needs."""

    motion_gaps = ()

    def __init__(self, path: Path) -> None:
        self.peer = load_peer(str(path))
        self.size = self.peer.overrides["imgsz"]
        self.classes = list(self.peer.names.values())

    def __call__(self, image, past=None) -> Detections:
        rows = self.peer(image, imgsz=self.size, conf=SCORING_THRESHOLD, verbose=False)[0].boxes.data.cpu().numpy()
        return Detections(rows[:, :4], rows[:, 4], rows[:, 5].astype(int))


def load(path: Path):
    """A detector, and the seconds that its training took."""
    if path.suffix == ".pt":
        return PeerDetector(path), float(path.stem.removeprefix("second_"))
    return Detector(path / LAST, SCORING_THRESHOLD), read_checkpoint(path / LAST)["training"]["loop"]["seconds"]


def score(detector, data: str) -> dict[str, float]:
    corpus = read_corpus(data)
    records = corpus.splits["val"]
    return Scores(records, corpus.classes, Found.of(predict(detector, records)), detector.classes).headline()


def plot(table: Path) -> Figure:
    series = defaultdict(list)
    with table.open(newline="") as stream:
        for row in csv.DictReader(stream):
            series[row["series"]].append([float(row["seconds"]) / 60, float(row["AP50"]), float(row["AP"])])
    figure = Figure((9, 3.6), layout="constrained")
    for column, (axes, name) in enumerate(zip(figure.subplots(1, 2), COLUMNS[2:]), 1):
        for label, points in series.items():
            axes.plot(*zip(*sorted((point[0], point[column]) for point in points)), marker="o", label=label)
        axes.set(xscale="log", xlabel="minutes of training", ylabel=name, ylim=(0, None))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.grid(alpha=0.3, which="both")
        axes.legend(fontsize=8)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("series", help="the name of the curve that these models belong to")
    parser.add_argument("models", nargs="*", type=Path, help="our work directories, or the peer's second_*.pt")
    parser.add_argument("--table", type=Path, required=True, help="the CSV file; the plot goes beside it")
    args = parser.parse_args()
    new = not args.table.exists()
    with args.table.open("a", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerows([COLUMNS] * new)
        for path in args.models:
            detector, seconds = load(path)
            scores = score(detector, args.data)
            writer.writerow(row := [args.series, round(seconds), round(scores["mAP_50"], 4), round(scores["mAP"], 4)])
            print(path, *row[1:], flush=True)
    args.table.with_suffix(".png").write_bytes(png(plot(args.table)))


if __name__ == "__main__":
    main()
