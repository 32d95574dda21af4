"""`mmuav.test`: scoring a model, or a file of predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from mmuav.apis.arguments import ClassMap, Data, paths_of, read_data, tell
from mmuav.data.classes import match_classes
from mmuav.data.formats.tree import split_named
from mmuav.data.formats.writing import coco_results
from mmuav.data.reading import records_of
from mmuav.data.records import Record
from mmuav.errors import UserError
from mmuav.evaluation.predictions import SCORING_THRESHOLD, image_name, predict, read_results
from mmuav.evaluation.report import write_predictions, write_report
from mmuav.evaluation.scoring import Scores, Settings, room_for
from mmuav.evaluation.tables import Found
from mmuav.inference.detector import Detector
from mmuav.io.ownership import refuse_inside_dataset
from mmuav.structures.detections import Detections
from mmuav.structures.spec import ModelSpec


@dataclass(frozen=True)
class Tested:
    """`metrics` is the content of `metrics.json`. `report` is the page, if there was an `out` to write it to."""

    metrics: dict[str, Any]
    report: Path | None


def _detect(detector: Detector, records: Sequence[Record], score_thr: float) -> list[Detections]:
    detector.max_detections = max(detector.max_detections, room_for(records))
    with tqdm(total=len(records), unit="image", mininterval=1, leave=False) as bar:
        detections = predict(detector, records, bar.update)
    if capped := sum(found.truncated and found.scores.min(initial=1) >= score_thr for found in detections):
        tell(f"warning: {capped} images reached the model's cap on candidates, so objects may be missing")
    return detections


def test(
    model: str | Path | None = None,
    data: Data | None = None,
    *,
    predictions: str | Path | None = None,
    out: str | Path | None = None,
    split: str = "val",
    protocol: str = "coco",
    score_thr: float | None = None,
    recall: float = 0.8,
    class_map: ClassMap = None,
    frame_stride: int | None = None,
    split_seed: int | None = None,
    **detector_options: Any,
) -> Tested:
    """Keywords are the command's flags. Those not named here go to `Detector`. Nothing is written without `out`."""
    if data is None or (model is None) == (predictions is None):
        raise UserError("Scoring takes data, and either a model or a file of predictions")
    if not (0 <= (score_thr or 0) <= 1 and 0 < recall <= 1):
        raise UserError("--score-thr and --recall must be from 0 to 1")
    out = Path(out) if out else None
    if out:
        refuse_inside_dataset(out)
    detector = Detector(model, SCORING_THRESHOLD, **detector_options) if model else None
    spec = detector.backend.spec if detector else None
    if score_thr is None:
        score_thr = (spec or ModelSpec).score_thr
    corpus = read_data(data, class_map, frame_stride, split_seed, spec)
    records = records_of(corpus, split)
    category_ids = corpus.category_ids[split_named(split) or split]
    if detector:
        classes = detector.classes
        by_label: dict[int | None, int] = {label: key for key, label in category_ids.items()}
        categories = [by_label.get(label) for label in match_classes(classes, corpus.classes)]
        detections = _detect(detector, records, score_thr)
        found = Found.of(detections)
        if out:
            rows = [
                row | image_name(record)
                for record, own in zip(records, detections)
                for row in coco_results(record.id, own, categories)
            ]
            write_predictions(rows, out)
    else:
        classes = corpus.classes
        found = read_results(str(predictions), records, category_ids, classes)
    settings = Settings(protocol, score_thr, recall, detector_options.get("max_detections"))
    scores = Scores(records, corpus.classes, found, classes, settings)
    if scores.note:
        tell(f"Only shared classes are scored. {scores.note}")
    about = dict(model=str(model or predictions), data=", ".join(paths_of(data)), split=split)
    if out:
        return Tested(write_report(scores, out, **about), out / "report.html")
    return Tested(scores.metrics() | about, None)


test.__test__ = False  # type: ignore[attr-defined]  # or pytest would collect it from a module that imports it
