import json
from html.parser import HTMLParser

import numpy as np
import pytest
from helpers import make_dataset, mmuav, refusal, sky, write
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mmuav.data.records import Record
from mmuav.evaluation.scoring import Scores, Settings
from mmuav.evaluation.tables import Found
from mmuav.structures.boxes import to_xywh
from mmuav.structures.detections import Detections

NAMES = ["drone", "bird", "plane"]


def record(boxes, labels=None, crowd=None, scene=None):
    boxes = np.array(boxes, float).reshape(-1, 4)
    labels = np.zeros(len(boxes), int) if labels is None else np.array(labels)
    return Record("a.jpg", 4000, 4000, boxes, labels, labels < 0 if crowd is None else np.array(crowd), scene=scene)


def found(boxes, scores, labels=None):
    return Detections(
        np.array(boxes, float).reshape(-1, 4), np.array(scores, float), np.array(labels or [0] * len(scores), int)
    )


def score(records, detections, **settings):
    return Scores(records, NAMES, Found.of(detections), NAMES, Settings(**settings))


def random_scenes(seed, crowds=0.0, digits=8):
    rng, records, detections = np.random.default_rng(seed), [], []
    for _ in range(40):
        count = rng.integers(6)
        corners, labels = rng.uniform(0, 100, (count, 2)), rng.integers(3, size=count)
        boxes = np.hstack([corners, corners + rng.uniform(3, 60, (count, 2))])
        records.append(record(boxes, labels, rng.random(count) < crowds))
        rows = rng.integers(count, size=3 * count) if count else np.zeros(0, int)
        guesses = boxes[rows] + rng.normal(0, 0.08, (len(rows), 4)) * np.tile(boxes[rows, 2:] - boxes[rows, :2], 2)
        wrong = np.where(rng.random(len(rows)) < 0.2, rng.integers(3, size=len(rows)), labels[rows])
        detections.append(Detections(guesses, rng.random(len(rows)).round(digits), wrong))
    return records, detections


@pytest.mark.parametrize("seed", range(6))
def test_equal_to_pycocotools(seed):
    records, detections = random_scenes(seed, crowds=0.15, digits=1 if seed % 2 else 8)
    truths = [
        (i, *row) for i, r in enumerate(records) for row in zip(to_xywh(r.boxes).tolist(), r.labels.tolist(), r.crowd)
    ]
    reference = COCO()
    reference.dataset = dict(
        info={},
        images=[dict(id=i) for i in range(len(records))],
        categories=[dict(id=k) for k in range(3)],
        annotations=[
            dict(id=n, image_id=i, bbox=box, area=box[2] * box[3], category_id=k, iscrowd=int(crowd))
            for n, (i, box, k, crowd) in enumerate(truths, 1)
        ],
    )
    reference.createIndex()
    table = Found.of(detections)
    oracle = COCOeval(
        reference,
        reference.loadRes(np.column_stack([table.images, to_xywh(table.boxes), table.scores, table.labels])),
        "bbox",
    )
    oracle.params.areaRng[1] = [16**2, 32**2]
    oracle.evaluate(), oracle.accumulate(), oracle.summarize()
    scores = score(records, detections)
    metrics = scores.metrics()
    ours = [metrics["mAP"], metrics["mAP_50"], metrics["mAP_75"], metrics["by_size"]["16_to_32"]["mAP"]]
    assert ours == pytest.approx(oracle.stats[:4].tolist(), abs=1e-6)
    curves = [scores.sweep.precision_by_recall(label, np.ones(len(records))) for label in range(3)]
    assert np.mean(curves) == pytest.approx(oracle.stats[1], abs=1e-6)
    assert metrics["interval"]["mAP_50"][0] < metrics["mAP_50"] < metrics["interval"]["mAP_50"][1]


@pytest.mark.parametrize("seed", range(3))
def test_equal_to_ultralytics(ultralytics, seed):
    import torch
    from ultralytics.models.yolo.detect import DetectionValidator
    from ultralytics.utils.metrics import ap_per_class, box_iou

    records, detections = random_scenes(seed)
    detections, validator, correct = [d[(-d.scores).argsort()] for d in detections], DetectionValidator(), []
    for truth, guess in zip(records, detections):
        if len(guess):
            overlaps = box_iou(torch.tensor(truth.boxes), torch.tensor(guess.boxes))
            correct.append(
                validator.match_predictions(torch.tensor(guess.labels), torch.tensor(truth.labels), overlaps).numpy()
            )
    joined, labels = Detections.join(detections), np.concatenate([r.labels for r in records])
    expected = ap_per_class(np.concatenate(correct), joined.scores, joined.labels, labels)[5]
    assert pytest.approx(expected, abs=1e-6) == score(records, detections, protocol="ultralytics").precision.values.T


def test_the_cap_follows_the_data():
    boxes = [[20 * i, 0, 20 * i + 10, 10] for i in range(150)]
    metrics = score([record(boxes)], [found(boxes, np.linspace(0.9, 0.5, 150))]).metrics()
    assert (metrics["mAP"], metrics["recall"], metrics["max_detections"]) == (pytest.approx(1), 1, 300)


def test_no_detections_score_zero():
    metrics = score([record([[0, 0, 9, 9]])], [Detections.empty()]).metrics()
    assert [metrics[key] for key in ("mAP", "precision", "recall", "f1")] == [0, 0, 0, 0]
    assert metrics["false_alarms"]["per_image"] is None


def test_a_worked_example():
    a, b, c, far = [0, 0, 6, 6], [20, 0, 32, 12], [50, 0, 90, 40], [200, 200, 210, 210]
    records = [record([a, b], [0, 0]), record([c, [190, 190, 220, 220]], [1, -1])]
    detections = [found([a, far, b], [0.9, 0.6, 0.2]), found([c, c, far], [0.7, 0.3, 0.95], [0, 1, 0])]
    metrics = score(records, detections, recall=1.0).metrics()
    # Drones, best first: a hit, two false alarms, a hit. The detection on the ignored region does not count.
    assert metrics["per_class"]["drone"]["mAP_50"] == pytest.approx((51 + 50 * 0.5) / 101)
    assert (metrics["best_score_thr"], metrics["precision"], metrics["recall"]) == (pytest.approx(0.1), 0.75, 1)
    assert metrics["at_score_thr"] == pytest.approx(dict(score_thr=0.25, precision=2 / 3, recall=0.75, f1=0.7))
    assert metrics["false_alarms"] == dict(recall=1, score_thr=0.2, per_image=1)
    assert metrics["birds_as_drones"] == dict(birds=1, taken_for_drones=1, share=1)
    assert metrics["confusion"]["true_by_predicted"] == [[1, 0, 0, 1], [1, 0, 0, 0], [0, 0, 0, 0], [1, 1, 0, 0]]
    assert [row["recall"] for row in metrics["by_size"].values()] == [1, 0, None, 1]


def test_visdrone_removes_by_the_union_of_regions_and_weighs_classes_by_images():
    half, a, b = [0, 0, 10, 10], [100, 0, 110, 10], [200, 0, 210, 10]
    regions = [[0, 0, 3, 10], [2, 0, 5, 10]]
    records = [record([*regions, half, a, b], [-1, -1, 0, 0, 1]), record([a]), record([a])]
    detections = [found([[0, 0, 9, 9], a], [0.9, 0.8]), found([a], [0.8]), found([a], [0.8])]
    assert score(records, detections, protocol="visdrone").precision.mean() == pytest.approx(3 / 4)


def test_uavdt_ignores_class_and_asks_for_iou_07():
    records = [record([[0, 0, 10, 10], [20, 0, 30, 10], [100, 100, 200, 200]], [0, 1, -1])]
    boxes = [[110, 110, 120, 120], [100, 110, 120, 120], [0, 0, 10, 8], [20, 0, 30, 6]]
    metrics = score(records, [found(boxes, [0.9, 0.8, 0.7, 0.6], [0, 0, 2, 1])], protocol="uavdt").metrics()
    assert (metrics["mAP"], metrics["iou_thresholds"]) == (0.25, [0.7])


def test_scenes_widen_the_interval():
    box, widths = [0, 0, 9, 9], []
    for named in (False, True):
        records = [record([box], scene=str(i // 20) if named else None) for i in range(120)]
        detections = [found([box], [0.9]) if i < 60 else Detections.empty() for i in range(120)]
        widths.append(np.ptp(score(records, detections).metrics()["interval"]["mAP_50"]))
    assert widths[1] > 2 * widths[0] > 0


def test_across_datasets_classes_must_be_mapped(exported, tmp_path):
    command = ["test", exported, "--data", make_dataset(tmp_path / "data", 1, classes=["UAV", "gull"]), "--out", "out"]
    message = refusal(*command)
    assert "['drone', 'bird']" in message and "['UAV', 'gull']" in message and not (tmp_path / "out").exists()
    mmuav(*command, "--class-map", "UAV=drone")
    metrics = json.loads((tmp_path / "out/metrics.json").read_text())
    assert list(metrics["per_class"]) == ["drone"] and metrics["mAP_50"] > 0.7
    assert metrics["unscored_classes"] == dict(model_only=["bird"], data_only=["gull"])


def test_a_file_of_predictions_and_names_as_text(exported, tmp_path):
    hostile = "<script>alert(1)</script> $\\frac$"
    mmuav("data", "convert", make_dataset(tmp_path / "yolo", 1), "--format", "coco", "--out", "coco")
    mmuav("test", exported, "--data", "coco", "--out", "first")
    mmuav(
        "test",
        "--predictions",
        "first/predictions.json",
        "--data",
        "coco",
        "--out",
        "second",
        "--class-map",
        f"bird={hostile}",
    )
    first, second = (json.loads((tmp_path / out / "metrics.json").read_text()) for out in ("first", "second"))
    assert first["mAP"] == pytest.approx(second["mAP"]) and first["mAP"] > 0.3
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda *tag: tags.append(tag), texts.append
    parser.feed((tmp_path / "second/report.html").read_text())
    assert hostile in texts and "script" not in dict(tags)
    assert all(dict(attributes)["src"].startswith("data:") for tag, attributes in tags if tag == "img")
    for entry, cause in (
        (dict(image_id=99), "image_id 99"),
        (dict(category_id=0), "category_id 0"),
        (dict(bbox=[1]), "expected"),
    ):
        write(
            tmp_path / "bad.json",
            json.dumps([{**dict(image_id=1, category_id=1, bbox=[1, 1, 5, 5], score=1), **entry}]),
        )
        assert cause in refusal("test", "--predictions", "bad.json", "--data", "coco", "--out", "third")


def test_a_coco_box_past_the_edge_is_scored_as_written(tmp_path):
    write(tmp_path / "data/val/a.png", sky(64, 64))
    box = dict(image_id=7, category_id=3, bbox=[54, 10, 20, 10])
    content = dict(
        images=[dict(id=7, file_name="a.png")], categories=[dict(id=3, name="drone")], annotations=[dict(id=0, **box)]
    )
    write(tmp_path / "data/val/_annotations.coco.json", json.dumps(content))
    mmuav(
        "test",
        "--predictions",
        write(tmp_path / "p.json", json.dumps([dict(score=1, **box)])),
        "--data",
        "data",
        "--out",
        ".",
    )
    assert json.loads((tmp_path / "metrics.json").read_text())["mAP"] == pytest.approx(1)
