"""Score a model, or a file of predictions, and write a report."""

import argparse
from pathlib import Path
from typing import Any

from mmuav.cli import common
from mmuav.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    scored = parser.add_mutually_exclusive_group(required=True)
    scored.add_argument("model", nargs="?", help=common.MODEL_HELP)
    scored.add_argument(
        "--predictions", metavar="FILE", help="COCO results with the split's own image and category ids"
    )
    common.add_data_options(parser, required=True)
    parser.add_argument("--split", default="val")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--protocol", choices=["coco", "ultralytics", "visdrone", "uavdt"], default="coco")
    parser.add_argument("--score-thr", type=float, default=0.25, help="where confusion and recall by size are taken")
    parser.add_argument("--recall", type=float, default=0.8, help="where false alarms per image are counted")
    common.add_detector_options(parser)


def _detect(args: argparse.Namespace, corpus: Any, records: list, ids: dict[int, int]) -> tuple[Any, list[str]]:
    from tqdm import tqdm

    from mmuav.data.classes import match_classes
    from mmuav.data.formats.writing import coco_results
    from mmuav.evaluation.predictions import SCORING_THRESHOLD, image_name, predict
    from mmuav.evaluation.report import write_predictions
    from mmuav.evaluation.scoring import room_for
    from mmuav.evaluation.tables import Found
    from mmuav.inference.detector import Detector

    detector = Detector(args.model, SCORING_THRESHOLD, **common.detector_options(args))
    detector.max_detections = max(detector.max_detections, room_for(records))
    by_label = {label: key for key, label in ids.items()}
    categories = [by_label.get(label) for label in match_classes(detector.classes, corpus.classes)]  # type: ignore[arg-type]
    with tqdm(total=len(records), unit="image", mininterval=1, leave=False) as bar:
        detections = predict(detector, records, bar.update)
    if capped := sum(found.truncated and found.scores.min(initial=1) >= args.score_thr for found in detections):
        common.tell(f"warning: {capped} images reached the model's cap on candidates, so objects may be missing")
    results = [
        row | image_name(record)
        for record, found in zip(records, detections)
        for row in coco_results(record.id, found, categories)
    ]
    write_predictions(results, args.out)
    return Found.of(detections), detector.classes


def run(args: argparse.Namespace) -> None:
    from mmuav.data.formats.tree import split_named
    from mmuav.data.reading import records_of
    from mmuav.evaluation.predictions import read_results
    from mmuav.evaluation.report import write_report
    from mmuav.evaluation.scoring import Scores, Settings
    from mmuav.io.ownership import refuse_inside_dataset

    refuse_inside_dataset(args.out)
    if not (0 <= args.score_thr <= 1 and 0 < args.recall <= 1):
        raise UserError("--score-thr and --recall must be from 0 to 1")
    corpus = common.read_data(args)
    records, ids = records_of(corpus, args.split), corpus.category_ids[split_named(args.split) or args.split]
    if args.predictions:
        found, classes = read_results(args.predictions, records, ids, corpus.classes), corpus.classes
    else:
        found, classes = _detect(args, corpus, records, ids)
    settings = Settings(args.protocol, args.score_thr, args.recall, args.max_detections)
    scores = Scores(records, corpus.classes, found, classes, settings)
    if scores.note:
        common.tell(f"Only shared classes are scored. {scores.note}")
    about = dict(model=args.model or args.predictions, data=", ".join(args.data), split=args.split)
    metrics = write_report(scores, args.out, **about)
    columns = ("boxes", "mAP", "mAP_50", "precision", "recall", "f1")
    print(f"{'':16}" + "".join(f"{column:>10}" for column in columns))
    for name, row in [("all", metrics), *metrics["per_class"].items()]:
        figures = ("n/a" if row[column] is None else f"{row[column]:.3f}" for column in columns[1:])
        print(f"{name:16}{row['boxes']:>10}" + "".join(f"{figure:>10}" for figure in figures))
    print(f"AP by the {args.protocol} protocol; the rest at IoU 0.5 and score {metrics['best_score_thr']:.3f}.")
    print(f"Report: {args.out / 'report.html'}")
