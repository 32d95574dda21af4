from pathlib import Path

import cv2
import matplotlib
import numpy as np
import pytest
from helpers import CLASSES, RECIPES, mmuav, quick_run, refusal, sky, tool, write

from mmuav.apis.browsing import annotate, fed_samples
from mmuav.data.records import IGNORED
from mmuav.datasets.base import Sample
from mmuav.engine.config import load_config
from mmuav.engine.train_loop import TrainLoop
from mmuav.io.drawing import colour_of

WEATHER = [dict(type=f"mmuav.{name}", prob=1) for name in ("Rain", "Fog", "MotionBlur", "LowLight")]
STOCK = """
model = dict(type="RetinaNet")
default_scope = "mmdet"
resize, flip = dict(type="Resize", scale=(80, 64)), dict(type="RandomFlip", prob=1.0)
dataset = dict(type="CocoDataset", ann_file="coco/annotations/val.json", data_prefix=dict(img="coco/images/val"))
steps = [dict(type="LoadImageFromFile"), dict(type="LoadAnnotations"), resize, flip, dict(type="PackDetInputs")]
train_dataloader = dict(dataset=dict(**dataset, metainfo=dict(classes=["drone", "bird"]), pipeline=steps))
"""


def fed(config, options, split="train", count=8):
    return list(fed_samples(load_config(config, options), split, count)[1])


def assert_boxes_are_on_objects(samples):
    found = [(sample.image, *pair) for sample in samples for pair in zip(sample.boxes, sample.labels)]
    assert len(found) > 4
    for image, box, label in found:
        x, y = ((box[:2] + box[2:]) / 2).astype(int)
        assert image[y, x].mean() < 80 if label == 0 else image[y, x].mean() > 200


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_samples_are_those_that_training_takes(recipe, data, monkeypatch):
    batches, run_iter = [], TrainLoop.run_iter
    monkeypatch.setattr(TrainLoop, "run_iter", lambda *args: (batches.append(args[2]), run_iter(*args)))
    plain = {**RECIPES[recipe], "data.paths": [str(data)], "randomness.seed": 3}
    options = {**plain, "train_dataloader.dataset.pipeline": WEATHER}
    quick_run(data, recipe, options, epochs=1)
    samples = fed(recipe, options)
    images = np.concatenate([batch["inputs"].permute(0, 2, 3, 1) for batch in batches[:2]])
    boxes = np.concatenate([batch["data_samples"]["bboxes_labels"][:, 2:] for batch in batches[:2]])
    assert np.array_equal([sample.image for sample in samples], images)
    assert sorted(np.concatenate([sample.boxes for sample in samples]).tolist()) == sorted(boxes.tolist())
    assert images.mean() < 0.8 * np.mean([sample.image for sample in fed(recipe, plain)])


def test_validation_boxes_follow_the_framing_and_its_pipeline_takes_weather(data):
    options = {"data.paths": [str(data)], "framing.size": 320}
    samples = fed("yolov11", options, "val")
    assert samples[0].image.shape == (256, 320, 3)
    assert_boxes_are_on_objects(samples)
    load, *rest = load_config("yolov11").val_dataloader.dataset.pipeline
    [dark] = fed("yolov11", {**options, "val_dataloader.dataset.pipeline": [load, *WEATHER, *rest]}, "val", 1)
    assert np.array_equal(dark.boxes, samples[0].boxes) and dark.image.mean() < samples[0].image.mean()


@pytest.mark.filterwarnings("ignore")
def test_a_stock_dataset_is_shown_and_takes_weather(data, tmp_path):
    mmuav("data", "convert", data, "--format", "coco", "--out", "coco")
    config = write(tmp_path / "stock.py", STOCK)
    assert_boxes_are_on_objects(samples := fed(config, {}))
    [dark] = fed(write(tmp_path / "dark.py", STOCK.replace("flip, dict", f"flip, *{WEATHER}, dict")), {}, count=1)
    assert np.array_equal(dark.boxes, samples[0].boxes) and dark.image.mean() < samples[0].image.mean()


def test_an_object_is_outlined_and_an_ignored_region_crossed_out():
    image = sky(96, 96)
    sample = Sample(image, np.array([[10.0, 20, 16, 26], [50, 50, 70, 70]]), np.array([1, IGNORED]))
    picture = annotate(sample, CLASSES)
    assert np.array_equal(picture[100:130:5, 50:80:5], image[20:26, 10:16])
    assert tuple(picture[115, 49]) == colour_of(1) and tuple(picture[300, 300]) == (200, 200, 200)
    assert not np.array_equal(picture, annotate(sample, ["drone", "鸟"]))


def test_with_no_screen_it_writes_pictures_and_keeps_the_users(data, tmp_path):
    matplotlib.use("agg")
    mine = write(tmp_path / "fed/train_0001.jpg", "mine")
    with pytest.warns(UserWarning, match="is kept"):
        tool("analysis_tools/browse_dataset.py", "kestrel_n", "--data", data, "--output-dir", "fed", "--count", 3)
    assert mine.read_text() == "mine" and len(list(Path("fed").glob("*.jpg"))) == 4
    assert cv2.imread("fed/train_0002.jpg").shape[0] >= 480 and not Path("work_dirs").exists()
    command = ["browse", "kestrel_n", "--data", data]
    assert "--output-dir" in refusal(*command)
    assert "inside a dataset" in refusal(*command, "--output-dir", data / "images/train/fed")
