"""Score our runs and the checkpoints that peer_train.py keeps with one evaluator, and plot AP against time.

Rows are added to a CSV file, so a curve that took an hour is measured once.
"""

import argparse
import csv
import functools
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


def peer_detect(peer, size: int, image) -> Detections:
    rows = peer(image, imgsz=size, conf=SCORING_THRESHOLD, verbose=False)[0].boxes.data.cpu().numpy()
    return Detections(rows[:, :4], rows[:, 4], rows[:, 5].astype(int))


def load(path: Path):
    """A function from an image to detections, its classes, and the seconds that its training took."""
    if path.suffix == ".pt":
        peer, seconds = load_peer(str(path)), float(path.stem.removeprefix("second_"))
        return functools.partial(peer_detect, peer, peer.overrides["imgsz"]), list(peer.names.values()), seconds
    detector = Detector(path / LAST, SCORING_THRESHOLD)
    return detector, detector.classes, read_checkpoint(path / LAST)["training"]["loop"]["seconds"]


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
    corpus, new = read_corpus(args.data), not args.table.exists()
    records = corpus.splits["val"]
    with args.table.open("a", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerows([COLUMNS] * new)
        for path in args.models:
            detect, classes, seconds = load(path)
            scores = Scores(records, corpus.classes, Found.of(predict(detect, records)), classes).headline()
            writer.writerow(row := [args.series, round(seconds), round(scores["mAP_50"], 4), round(scores["mAP"], 4)])
            print(path, *row[1:], flush=True)
    args.table.with_suffix(".png").write_bytes(png(plot(args.table)))


if __name__ == "__main__":
    main()
