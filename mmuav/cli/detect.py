"""Detect in images, folders, globs, videos, cameras and streams."""

import argparse
import sys
import time
from pathlib import Path
from typing import Any

from mmuav.cli import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # Sources may stand on either side of an option.
    parser.parse_known_args = parser.parse_known_intermixed_args  # type: ignore[method-assign,assignment]
    parser.add_argument(
        "sources", nargs="+", metavar="SOURCE", help="a file, folder, glob, camera number or stream URL"
    )
    parser.add_argument("--model", help=f"{common.MODEL_HELP} (default: the bundled Kestrel)")
    parser.add_argument("--out", type=Path, default=Path("detections"), help="later runs go to run2, run3... inside it")
    parser.add_argument("--score-thr", type=float, help="the least score of a detection (default: the model's)")
    parser.add_argument("--track", action="store_true", help="give objects ids, and write one alert and one event each")
    parser.add_argument("--confirm", type=float, default=3.0, help="the sum of a track's scores that raises its alert")
    parser.add_argument("--format", nargs="+", choices=["coco", "yolo"], default=[], help="also write these")
    parser.add_argument("--no-draw", action="store_true", help="write no pictures or video")
    common.add_detector_options(parser)


def run(args: argparse.Namespace) -> None:
    from tqdm import tqdm

    from mmuav.errors import UserError
    from mmuav.inference.detector import Detector
    from mmuav.inference.frames import Frame
    from mmuav.inference.outputs import Outputs
    from mmuav.inference.pipeline import Pipeline
    from mmuav.inference.sources import expand
    from mmuav.interrupts import Interrupted, deferred_signals

    if args.out.parts[:1] and args.out.parts[0].endswith(":") and not args.out.drive:
        raise UserError("--out takes a folder, not an address")
    sources = expand(args.sources)
    detector, began = Detector(args.model, args.score_thr, **common.detector_options(args)), time.perf_counter()
    # A video's length is added when it opens.
    bar = tqdm(
        total=sum(source.kind == "image" for source in sources), unit="frame", mininterval=1, delay=1, leave=False
    )

    def notify(item: Any) -> None:
        if isinstance(item, Frame):
            bar.total += item.count if item.index == 0 else 0
            bar.update()
        elif isinstance(item, UserError):
            bar.write(f"error: {item}", sys.stderr)

    with bar, Outputs(args.out, sources, detector.classes, args.format, not args.no_draw, args.track) as outputs:
        pipeline = Pipeline(detector, outputs, dict(confirm=args.confirm) if args.track else None)
        with deferred_signals(pipeline.stop.set) as signals:
            summary = pipeline.run(sources, notify)
    counts = [f"{summary.detections} detections in {summary.frames} frames"]
    counts += [f"{summary.alerts} alerts"] if args.track else []
    counts += [f"{summary.dropped} frames dropped"] if any(source.kind == "live" for source in sources) else []
    rate = summary.frames / (time.perf_counter() - began)
    written = outputs.folder if summary.frames else "nothing"
    print(f"{', '.join(counts)}; {rate:.1f} frames/s on {detector.backend.name}. Wrote {written}")
    if signals:
        raise Interrupted(signals[0])
    if summary.failures:
        raise UserError(f"{len(summary.failures)} of {len(sources)} inputs could not be read to their end")
