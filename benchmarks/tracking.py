"""Tracks against per-frame detection on labelled videos. A hit is a predicted centre inside a labelled box."""

import argparse
import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from mmuav import Detector
from mmuav.data.reading import read_corpus
from mmuav.inference.tracked import SAME_OBJECT, WEAK
from mmuav.inference.tracking import Tracker
from mmuav.structures.detections import merge


@dataclass
class Tally:
    """For one way of alerting. Each detection is an alert of its own when there are no tracks."""

    counts: Counter = field(default_factory=Counter)
    delays: list[float] = field(default_factory=list)

    def clip(self, name: str, alerts: list[tuple[float, str, str | None]], first_seen: float, votes: Counter) -> None:
        """`alerts` are a time, the class reported and the true class, or None for no object."""
        true = [seconds - first_seen for seconds, _, truth in alerts if truth]
        self.delays += true[:1]
        birds = [said for _, said, truth in alerts if truth == "bird"]
        right = bool(votes) and votes.most_common(1)[0][0] == name
        self.counts.update(alerts=len(alerts), false=len(alerts) - len(true), birds=len(birds), right=right)
        self.counts.update({"birds as drones": birds.count("drone"), f"right {name}": right, f"clips {name}": 1})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--model")
    parser.add_argument("--split", default="val")
    parser.add_argument("--score-thr", type=float, help="default: the model's")
    args = parser.parse_args()
    corpus, detector = read_corpus(args.data), Detector(args.model)
    args.score_thr = args.score_thr or detector.score_thr
    detector.score_thr = WEAK * args.score_thr
    tallies, objects, minutes = dict(frames=Tally(), tracks=Tally()), 0, 0.0
    clips = [
        (path, {r.frame: r for r in group})
        for path, group in itertools.groupby(corpus.splits[args.split], lambda r: r.path)
    ]
    for path, records in clips:
        tracker, alerts, votes = Tracker(len(detector.classes), args.score_thr), defaultdict(list), defaultdict(Counter)
        first_seen, truths, on_object = None, Counter(), defaultdict(Counter)
        for result in detector.stream(path):
            frame = result.frame
            if (record := records.get(frame.index)) is None:
                continue
            names = [corpus.classes[label] for label in record.labels]
            truths.update(names)
            first_seen = frame.seconds if first_seen is None and names else first_seen
            found = merge(result, SAME_OBJECT, across_classes=True)
            step = tracker.update(found, frame.image, frame.index, frame.seconds)
            objects, minutes = objects + len(names), minutes + 1 / float(frame.rate) / 60
            raising = dict(frames=found.scores[found.scores >= args.score_thr] > 0)
            raising["tracks"] = np.isin(step.track_ids, [track.id for track in step.confirmed])
            for way, shown in dict(frames=found[found.scores >= args.score_thr], tracks=step.found).items():
                centres = (shown.boxes[:, None, :2] + shown.boxes[:, None, 2:]) / 2
                inside = ((centres >= record.boxes[:, :2]) & (centres <= record.boxes[:, 2:])).all(2)
                tallies[way].counts["hits"] += int(inside.any(0).sum())
                for label, score, row, raises in zip(shown.labels, shown.scores, inside, raising[way]):
                    votes[way][detector.classes[label]] += score
                    on_object[way][detector.classes[label]] += score * row.any()
                    if raises:
                        alerts[way].append(
                            (frame.seconds, detector.classes[label], names[row.argmax()] if row.any() else None)
                        )
        for way, tally in tallies.items():
            tally.clip(truths.most_common(1)[0][0], alerts[way], first_seen or 0.0, votes[way])
            tally.counts["on object"] += [x for x, _ in on_object[way].most_common(1)] == [truths.most_common(1)[0][0]]
    print(f"{len(clips)} clips, {minutes:.1f} minutes")
    for way, tally in tallies.items():
        counts = tally.counts
        classes = ", ".join(
            f"{n} {counts[f'right {n}']}/{counts[f'clips {n}']}" for n in corpus.classes if counts[f"clips {n}"]
        )
        print(f"{way}: recall {counts['hits'] / objects:.3f}")
        print(f"  {counts['alerts']} alerts, {counts['false'] / minutes:.1f} false a minute")
        print(f"  {len(tally.delays)} clips alerted, {np.median(tally.delays):.2f} s after the object appears (median)")
        print(f"  {counts['birds as drones']} of {counts['birds']} alerts on birds said drone")
        print(f"  right class in {counts['right']} clips ({classes}); {counts['on object']} counting hits alone")


if __name__ == "__main__":
    main()
