"""Score ultralytics checkpoints, such as those that peer_train.py keeps, with mmuav's evaluator."""

import argparse

from peer import load_peer

from mmuav.datasets.reading import read_corpus
from mmuav.evaluation.predictions import SCORING_THRESHOLD, predict
from mmuav.evaluation.scoring import Scores
from mmuav.evaluation.tables import Found
from mmuav.geometry.detections import Detections


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("checkpoints", nargs="+")
    parser.add_argument("--size", type=int, required=True)
    args = parser.parse_args()
    corpus = read_corpus(args.data)
    for path in args.checkpoints:
        peer = load_peer(path)

        def detect(image, peer=peer) -> Detections:
            rows = peer(image, imgsz=args.size, conf=SCORING_THRESHOLD, verbose=False)[0].boxes.data.cpu().numpy()
            return Detections(rows[:, :4], rows[:, 4], rows[:, 5].astype(int))

        found = Found.of(predict(detect, corpus.splits["val"]))
        scores = Scores(corpus.splits["val"], corpus.classes, found, list(peer.names.values())).headline()
        print(f"{path}: AP50 {scores['mAP_50']:.3f}, AP {scores['mAP']:.3f}")


if __name__ == "__main__":
    main()
