"""How well a model finds drones in pictures or video that it was not trained for, by default the bundled model.

A hit is a predicted centre inside a labelled box, so that loose and tight labels compare. tracking.py scores clips.
"""

import argparse
from pathlib import Path

import numpy as np

from mmuav import Detector
from mmuav.data.pixels import read_record
from mmuav.data.reading import read_corpus, records_of
from mmuav.evaluation.predictions import predict
from mmuav.structures.detections import Detections


def centre_hits(found: Detections, boxes: np.ndarray) -> np.ndarray:
    """Whether each detection, best first, is the first to have its centre in one of `boxes`."""
    centres = (found.boxes[:, None, :2] + found.boxes[:, None, 2:]) / 2
    inside = ((centres >= boxes[:, :2]) & (centres <= boxes[:, 2:])).all(2)
    hits = np.zeros(len(found), bool)
    for index, row in enumerate(inside):
        if row.any():
            hits[index] = True
            inside[:, row.argmax()] = False
    return hits


def report(name: str, frames: list[tuple[Detections, np.ndarray]], threshold: float) -> None:
    scores = np.concatenate([found.scores for found, _ in frames])
    hits = np.concatenate([centre_hits(*frame) for frame in frames])
    objects, ranked, shown = sum(len(boxes) for _, boxes in frames), hits[np.argsort(-scores)], scores >= threshold
    precision = np.maximum.accumulate((ranked.cumsum() / np.arange(1, len(ranked) + 1))[::-1])[::-1]
    print(
        f"{name}: centre AP {precision[ranked].sum() / objects:.3f}; at {threshold:.2f}, recall "
        f"{hits[shown].sum() / objects:.3f} and {(~hits[shown]).sum() / len(frames):.3f} false alarms a frame"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a dataset in which every labelled object is a drone")
    parser.add_argument("--model")
    parser.add_argument("--split", default="val")
    parser.add_argument("--every", type=int, default=1, help="take every Nth picture")
    parser.add_argument("--score-thr", type=float, help="default: the model's")
    parser.add_argument("--stills", action="store_true", help="take a video's frames without their motion")
    parser.add_argument("--keep-as", type=Path, help="save the checkpoint's weights, with --score-thr as their default")
    args = parser.parse_args()
    detector = Detector(args.model, score_thr=0.01)
    threshold = args.score_thr or detector.backend.spec.score_thr
    records = records_of(read_corpus(args.data), args.split)[:: args.every]
    found = [detector(read_record(record)) for record in records] if args.stills else predict(detector, records)
    frames = [(detections, record.boxes) for detections, record in zip(found, records)]
    drone = detector.classes.index("drone")
    print(f"{len(frames)} pictures")
    report("drone", [(found[found.labels == drone], boxes) for found, boxes in frames], threshold)
    report("any class", frames, threshold)
    if args.keep_as:
        from mmuav.checkpoints.format import read_checkpoint, write_checkpoint

        checkpoint = read_checkpoint(args.model)
        checkpoint["meta"]["spec"]["score_thr"] = threshold
        write_checkpoint({key: checkpoint[key] for key in ("meta", "state_dict")}, args.keep_as)


if __name__ == "__main__":
    main()
