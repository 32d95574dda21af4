"""The first scan of a large YOLO dataset, ours beside ultralytics'. It is made of links to DATA's images."""

import argparse
import contextlib
import sys
import tempfile
import time
from pathlib import Path

from inflating import inflate

from mmuav.data.reading import read_corpus


def peer_seconds(root: Path, classes: list[str]) -> float:
    from peer import CORES, load_peer

    with contextlib.redirect_stdout(sys.stderr):
        load_peer("yolo11n.yaml")
        from ultralytics.data import dataset

        dataset.NUM_THREADS = CORES
        began = time.perf_counter()
        dataset.YOLODataset(
            str(root / "images/val"), data=dict(names=dict(enumerate(classes)), channels=3), augment=False
        )
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--counts", type=int, nargs="+", default=[10_000, 100_000])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        roots, ours = [Path(folder, str(count)) for count in args.counts], []
        for root, count in zip(roots, args.counts):  # ours first: importing the peer patches Pillow
            classes, began = inflate(args.data, root, val=count), time.perf_counter()
            assert len(read_corpus(root).splits["val"]) == count
            ours.append(time.perf_counter() - began)
        for root, count, seconds in zip(roots, args.counts, ours):
            theirs = peer_seconds(root, classes)
            print(f"{count:,} images: mmuav {seconds:.2f} s, ultralytics {theirs:.2f} s, ratio {theirs / seconds:.1f}")


if __name__ == "__main__":
    main()
