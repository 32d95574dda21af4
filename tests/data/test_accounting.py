"""Every label, image and video is used or named."""

import json
import os
import random

import cv2
import pytest
from helpers import make_dataset, mmuav, quick_run, sky, write

from mmuav.data.reading import read_corpus
from mmuav.errors import UserError

IMAGE = cv2.imencode(".png", sky(200, 100))[1].tobytes()
IMAGE_FOLDERS = ["images/{}", "{}/images", "{}", "JPEGImages/{}", "{}/data", "images/{}/night"]
LABEL_FOLDERS = ["labels/{}", "{}/labels", "labels/{}_labels", "annotations/{}", "{}/annotations", "x/y/z/{}", "gt"]


def write_labels(folder, format, lefts, names):
    """A box of its own for each image, known by its left edge."""
    if format == "coco":
        images = [dict(id=left, file_name=f"{name}.png") for left, name in zip(lefts, names)]
        boxes = [dict(image_id=left, category_id=1, bbox=[left, 50, 20, 10]) for left in lefts]
        content = dict(images=images, annotations=boxes, categories=[dict(id=1, name="drone")])
        return [write(folder / f"annotations_{lefts[0]}.json", json.dumps(content))] * len(lefts)
    suffix, text = {
        "yolo": (".txt", lambda x: f"0 {(x + 10) / 200} .55 .1 .1"),
        "visdrone": (".txt", lambda x: f"{x},50,20,10,1,4,0,0"),
        "labelme": (".json", lambda x: json.dumps(dict(shapes=[dict(points=[[x, 50], [x + 20, 60]])]))),
        "voc": (
            ".xml",
            lambda x: (
                f"<annotation><object><name>drone</name><bndbox><xmin>{x}</xmin><ymin>50</ymin><xmax>{x + 20}</xmax>"
                "<ymax>60</ymax></bndbox></object></annotation>"
            ),
        ),
    }[format]
    return [write(folder / f"{name}{suffix}", text(left)) for left, name in zip(lefts, names)]


def scatter(root, rng):
    """A dataset in a random layout, a few of its files moved or lost. Gives each box's image and label file."""
    formats = ["yolo"] * 4 + ["voc"] * 2 + ["coco"] * 2 + ["visdrone", "labelme"]
    layout = [rng.choice(options) for options in (formats, IMAGE_FOLDERS, LABEL_FOLDERS + [None] * 2)]
    same_names, boxes, entries = rng.random() < 0.5 and layout[2] != "gt", {}, []
    for group, split in enumerate(["train", rng.choice(["val", "valid", "Validation"]), "extra"]):
        format, images, labels = (
            rng.choice(others) if rng.random() < 0.15 else usual
            for usual, others in zip(layout, (formats, IMAGE_FOLDERS, LABEL_FOLDERS[:-1]))
        )
        lefts = [10 * group + n for n in range(1, 4)]
        names = [str(left % 10 if same_names else left) for left in lefts]
        files = write_labels(root / (labels or images).format(split), format, lefts, names)
        for left, name, file in zip(lefts, names, files):
            boxes[left] = write(root / images.format(split) / f"{name}.png", IMAGE), file
        entries.append(f"{split}: {images.format(split)}")
    if rng.random() < 0.3:
        boxes[rng.choice(list(boxes))][0].unlink()
    if rng.random() < 0.3:
        image, file = boxes[left := rng.choice(list(boxes))]
        if not file.name.startswith("annotations"):
            boxes[left] = image, file.rename(file.with_stem(f"{file.stem} copy"))
    name, text = rng.choice(
        [("data.yaml", "\n".join([*entries, "names: [drone]"])), ("classes.txt", "drone"), ("README.txt", "1 2 3 4")]
    )
    write(root / name, text)
    return boxes


@pytest.mark.parametrize("seeds", [range(start, start + 60) for start in range(0, 240, 60)])
def test_no_box_vanishes_unreported_or_moves_to_another_image(tmp_path, monkeypatch, seeds):
    monkeypatch.setattr("mmuav.data.reading.hold_out", lambda records, seed: (records, []))
    read = 0
    for seed in seeds:
        boxes = scatter(root := tmp_path / str(seed), random.Random(seed))
        try:
            corpus = read_corpus(root)
        except UserError as error:
            assert str(root) in str(error)
            continue
        read += 1
        records = [record for records in corpus.splits.values() for record in records]
        used = {(round(box[0]), record.path) for record in records for box in record.boxes}
        backgrounds = {record.path for record in records if not len(record.boxes)}
        named = {problem.place.partition(":")[0] for problem in corpus.problems}
        assert used <= {(left, str(image)) for left, (image, _) in boxes.items()}, seed
        for left, (image, file) in boxes.items():
            assert (left, str(image)) in used or str(file) in named, (seed, file)
            assert str(image) not in backgrounds or "copy" in file.name, (seed, image)
            assert str(image) in named | {record.path for record in records} or not image.exists(), (seed, image)
    assert read > len(seeds) / 2


def test_our_own_results_in_a_dataset_are_not_data_but_the_files_beside_them_are(tmp_path):
    data = make_dataset(tmp_path / "data", 2, 2)
    run = quick_run(data, work_dir=data / "run")
    mmuav("test", run.checkpoint, "--data", data, "--out", data / "report")
    assert read_corpus([data]).problems == []
    mine = {write(data / "report" / name, IMAGE) for name in ("photo.png", "pr_curve.png")}
    assert {problem.place for problem in read_corpus([data]).problems} == set(map(str, mine))


def test_check_names_what_is_left_and_other_commands_sum_it_up(tmp_path, capsys):
    data = make_dataset(tmp_path / "data", 2, 2)
    for name in ("README.txt", "LICENSE", "split.py", "labels/train.cache", "images/train/Thumbs.db"):
        write(data / name, "1 2 3 4 5")
    write(data / "notes.json", json.dumps(dict(categories=[dict(id=0, name="drone")], info=dict(year=2024))))
    mmuav("data", "check", data, "--no-duplicates")
    assert "No problems" in capsys.readouterr().out
    left = ["images/train/a.heic", "images/new/a.png", "clip.mp4", "labels/a.csv", "labels.zip", "old.label"]
    for name in left:
        write(data / name, "0,1,1,5,5".encode("utf-16"))
    os.symlink(tmp_path / "unplugged", data / "labels/test")
    mmuav("data", "check", data, "--no-duplicates")
    report = capsys.readouterr().out
    assert "No problems" not in report and all(f"{data / name}: " in report for name in [*left, "labels/test"])
    mmuav("data", "convert", data, "--format", "coco", "--out", "copy")
    summary = capsys.readouterr().err
    assert all(line in summary for line in ("2 x unused image", "1 x unused video", "4 x unused label"))
