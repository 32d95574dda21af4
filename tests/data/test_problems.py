"""What is dropped, clipped or refused, and that it is said where."""

import io
import json
import struct
import zlib

import av
import numpy as np
import pytest
from helpers import make_dataset, mmuav, put, refusal, sky, write, write_video
from PIL import Image

from mmuav.data.pixels import read_record
from mmuav.data.reading import read_corpus
from mmuav.errors import UserError
from mmuav.io.images import read_image

IMAGE = sky(100, 50)


def yolo(root, rows, image=IMAGE):
    write(root / "data.yaml", "val: images/val\nnames: [drone, no]")
    write(root / "images/val/a.png", image)
    write(root / "labels/val/a.txt", rows)
    return root


def coco(root, annotations, split="val", categories=({"id": 1, "name": "drone"},), **image):
    images = [{"id": 1, "file_name": "a.jpg", **image}]
    content = dict(
        images=images, annotations=[{"image_id": 1, "category_id": 1, **a} for a in annotations], categories=categories
    )
    write(root / split / "_annotations.coco.json", json.dumps(content))
    write(root / split / "a.jpg", IMAGE)
    return root


def test_bad_boxes_are_counted_and_the_others_stay(tmp_path):
    rows = "0 .5 .5 .2 0\n0 .96 .5 .12 .2\n1.0 1e-1 .2 .1 .2\n1 .1 .2 .1 .2\n0 .1 .1 .3 .1 .2 .5\n"
    corpus = read_corpus(yolo(tmp_path, rows))
    assert corpus.classes == ["drone", "no"]
    assert corpus.splits["val"][0].boxes.round(6).tolist() == [[90, 20, 100, 30], [5, 5, 15, 15], [10, 5, 30, 25]]
    places = [(problem.kind, problem.place[-7:]) for problem in corpus.problems]
    assert places == [("dropped box", "a.txt:1"), ("clipped box", "a.txt:2"), ("repeated box", "a.txt:4")]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2 .5 .5 .1 .1", "class id 2 is past"),
        ("-1 .5 .5 .1 .1", "whole number"),
        ("0 50 20 10 10", "not pixels"),
        ("0 .5 .5 .1 .1 .9", "6 fields"),
        ("0 nan .5 .1 .1", "finite"),
        ("0,0,5,0,5,0,1,0,1", "not pixels"),
        ("0,,.5,.5,.1,.1", "empty"),
        ("#REF! .5 .5 .1 .1", "numbers"),
        ("drone .5 .5 .1 .1", "numbers"),
    ],
)
def test_an_ambiguous_row_is_refused_with_its_line(tmp_path, row, cause):
    assert (
        "a.txt:3: " in (message := refusal("data", "check", yolo(tmp_path, f"0 .5 .5 .1 .1\n\n{row}")))
        and cause in message
    )


def test_limits(tmp_path):
    header = b"IHDR" + struct.pack(">IIBBBBB", 20_000, 20_000, 8, 2, 0, 0, 0)
    huge = (
        b"\x89PNG\r\n\x1a\n" + struct.pack(">I", 13) + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\0IDAT"
    )
    with pytest.raises(UserError, match="150,000,000 pixels"):
        read_image(str(write(tmp_path / "huge.png", huge)))
    write(tmp_path / "voc/a.xml", '<!DOCTYPE a [<!ENTITY x "y">]><annotation>&x;</annotation>')
    assert "a.xml: XML entities" in refusal("data", "check", tmp_path / "voc")
    with open(yolo(tmp_path / "yolo", "") / "labels/val/a.txt", "wb") as stream:
        stream.truncate(2**30 + 1)
    assert "a.txt: larger than the limit" in refusal("data", "check", tmp_path / "yolo")
    (tmp_path / "empty").mkdir()
    assert "Drone-vs-Bird" in refusal("data", "check", tmp_path / "empty")


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_labels_made_before_an_exif_rotation_turn_with_it(tmp_path, format, orientation):
    coco(tmp_path, [dict(bbox=[10, 5, 20, 10])], width=100, height=50)
    stored = put(np.full((50, 100, 3), 200, np.uint8), [10, 5, 30, 15])
    buffer, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(stored).save(buffer, format, exif=exif)
    write(tmp_path / "val/a.jpg", buffer.getvalue())
    [record] = read_corpus(tmp_path).splits["val"]
    rows, columns = np.nonzero((image := read_record(record)).mean(2) < 100)
    assert image.shape == (record.height, record.width, 3) == (100, 50, 3)
    assert record.boxes.tolist() == [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]]


def test_grey_deep_and_transparent_images_read_alike(tmp_path):
    grey = IMAGE[:, :, 0].copy()
    for variant in (grey, grey.astype(np.uint16) * 257, np.dstack([grey, grey, grey, grey // 2])):
        assert np.array_equal(read_image(str(write(tmp_path / "无人机 1.png", variant))), np.dstack([grey] * 3))


def test_unreadable_and_missing_images_are_named_and_the_rest_go_on(tmp_path):
    whole = write(yolo(tmp_path, "") / "images/val/padded.jpg", sky(300, 300)).read_bytes()
    write(tmp_path / "images/val/padded.jpg", whole + b"a camera's trailer")
    write(tmp_path / "images/val/cut.jpg", whole[: len(whole) // 2])
    write(tmp_path / "images/val/empty.jpg", b"")
    write(tmp_path / "labels/val/orphan.txt", "0 .5 .5 .1 .1")
    write(tmp_path / "labels/val/classes.txt", "drone\nno")
    corpus = read_corpus(tmp_path)
    assert len(corpus.splits["val"]) == 2
    assert [problem.place.rpartition("/")[2] for problem in corpus.problems] == ["cut.jpg", "empty.jpg", "orphan.txt"]


def test_coco_classes_match_by_name_and_roboflows_parent_goes(tmp_path):
    box = dict(bbox=[1, 1, 9, 9])
    parent = dict(id=0, name="things", supercategory="none")
    coco(
        tmp_path,
        [box],
        "train",
        [parent, *(dict(id=i, name=n, supercategory="things") for i, n in ((1, "drone"), (2, "bird")))],
    )
    coco(tmp_path, [box, dict(**box, iscrowd=1)], "valid", [dict(id=1, name="Bird"), dict(id=5, name="drone")])
    corpus = read_corpus(tmp_path)
    [record] = corpus.splits["val"]
    assert (corpus.classes, corpus.category_ids["val"]) == (["drone", "bird"], {1: 1, 5: 0})
    assert (record.labels.tolist(), record.training_labels().tolist()) == ([1, 1], [1, -1])
    assert record.path.endswith("valid/a.jpg")


def test_several_datasets_rename_merge_and_drop(tmp_path):
    paths = [make_dataset(tmp_path / "a", 4, 2), make_dataset(tmp_path / "b", 6, 2, classes=["UAV", "kite", "Bird"])]
    corpus = read_corpus(paths, {"uav": "drone", "kite": ""})
    assert corpus.classes == ["drone", "bird"]
    assert [record.labels.tolist() for record in corpus.splits["train"][4:7]] == [[0], [], [1]]
    assert [problem.detail for problem in corpus.problems] == ["3 boxes of 'kite' dropped"]
    assert "'plane'" in refusal("data", "check", *paths, "--class-map", "plane=aircraft")


@pytest.mark.parametrize(
    "description",
    [
        "path: /another/machine/set\ntrain: images/train\nval: images/val",
        "train: Drones-3/images/train\nvalid: C:\\data\\images\\val\ntest:",
        "train: [train.txt]\nval: ./images/val/",
        "",
    ],
)
def test_yolo_splits_resolve_from_the_yaml(tmp_path, description):
    root = make_dataset(tmp_path / "set", 3, 2)
    write(root / "train.txt", "./images/train/000.png\r\n/elsewhere/set/images/train/001.png\nimages/train/002.png\n")
    write(root / "data.yaml", f"{description}\nnames: [drone, bird]")
    for path in (root, root / "data.yaml"):
        corpus = read_corpus(path)
        assert {split: sum(len(r.labels) for r in records) for split, records in corpus.splits.items()} == dict(
            train=3, val=2
        )
        assert not corpus.problems


def test_cbd_has_its_class_names(tmp_path):
    (make_dataset(tmp_path / "train_data_complex", 2, 2) / "data.yaml").unlink()
    assert read_corpus(tmp_path).classes == ["UAV", "Bird"]


def test_voc_lists_subfolders_and_difficult(tmp_path):
    box = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
    for name, folder in (("a", "010"), ("b", "020")):
        write(tmp_path / f"JPEGImages/{folder}/{name}.jpg", IMAGE)
        objects = f"<object><name>UAV</name><difficult>{int(name == 'b')}</difficult>{box}</object>"
        write(tmp_path / f"Annotations/{folder}/{name}.xml", f"<annotation>{objects}</annotation>")
    for name, content in dict(train="a", val="b", trainval="a\nb").items():
        write(tmp_path / f"ImageSets/Main/{name}.txt", content)
    assert {split: r.crowd.tolist() for split, [r] in read_corpus(tmp_path).splits.items()} == dict(
        train=[False], val=[True]
    )


def test_visdrones_ignored_rows(tmp_path):
    write(tmp_path / "val/images/a.jpg", IMAGE)
    write(tmp_path / "val/annotations/a.txt", "0,0,9,9,0,0,0,0\n9,9,9,9,0,4,0,0\n20,9,9,9,1,4,0,0\n30,9,9,9,0,11,0,0")
    corpus = read_corpus(tmp_path)
    [record] = corpus.splits["val"]
    assert (record.labels.tolist(), record.crowd.tolist(), len(corpus.problems)) == ([-1, 3, 3], [True, True, False], 1)


def test_anti_uav_skips_a_drone_with_no_box(tmp_path):
    write_video(tmp_path / "test/seq/visible.mp4", [IMAGE] * 4)
    write(
        tmp_path / "test/seq/visible.json",
        json.dumps(dict(exist=[1, 1, 0, 1], gt_rect=[[1, 1, 5, 5], [], [], [0] * 4])),
    )
    corpus = read_corpus(tmp_path)
    assert [(record.frame, len(record.labels)) for record in corpus.splits["test"]] == [(0, 1), (2, 0)]
    assert len(corpus.problems) == 2


@pytest.mark.parametrize("suffix", [".mp4", ".avi", ".mkv", ".ts"])
def test_video_frames_come_by_number_in_any_order(tmp_path, suffix):
    frames = [np.full((32, 48, 3), 5 * number, np.uint8) for number in range(40)]
    write_video(tmp_path / f"val/clip{suffix}", frames, g="8", bf="2")
    write(tmp_path / "val/clip.txt", "".join(f"{number} 1 -2 3 9 9 drone\n" for number in range(40)))
    records = read_corpus(tmp_path, frame_stride=3).splits["val"]
    assert [record.frame for record in records] == list(range(0, 40, 3)) and records[0].boxes.tolist() == [
        [0, 3, 7, 12]
    ]
    with av.open(records[0].path) as container:
        decoded = [frame.to_ndarray(format="bgr24") for frame in container.decode(video=0)]
    for record in np.random.default_rng(0).permutation(records):
        assert np.array_equal(read_record(record), decoded[record.frame])


def test_a_missing_validation_split_takes_whole_scenes(tmp_path):
    rng = np.random.default_rng(0)
    for scene in range(10):
        for frame in range(4):
            corner = rng.integers(100, size=2)
            write(tmp_path / f"images/{frame}_{scene}.png", put(sky(160, 128, scene), [*corner, *corner + 3]))
            write(tmp_path / f"labels/{frame}_{scene}.txt", "0 .5 .5 .1 .1")

    def scenes(seed):
        return [
            [record.path[-5] for record in records]
            for records in read_corpus(tmp_path, split_seed=seed).splits.values()
        ]

    train, val = scenes(0)
    assert len(val) == 8 and not set(train) & set(val)
    assert scenes(0) == [train, val] != scenes(1)


def test_check_finds_leaks_and_convert_keeps_every_box(tmp_path, capsys):
    data = make_dataset(tmp_path / "data", 8, 3)
    write(data / "images/val/copy.jpg", read_image(str(data / "images/train/002.png")) // 2)
    mmuav("data", "check", data, "--json", "--sheet", "sheet.jpg")
    report = json.loads(capsys.readouterr().out)
    assert (report["format"], report["splits"]["train"]["boxes"], report["splits"]["train"]["background_images"]) == (
        "yolo",
        7,
        1,
    )
    assert len(report["problems"]) == 1 and "copy.jpg: nearly repeats" in report["problems"][0]
    assert read_image("sheet.jpg").shape[1] == 2010
    mmuav("data", "convert", data, "--format", "coco", "--out", "coco")
    mmuav("data", "convert", "coco", "--format", "yolo", "--out", "yolo")
    for before, after in zip(read_corpus(data).splits["train"], read_corpus("yolo").splits["train"], strict=True):
        assert np.allclose(before.boxes, after.boxes) and before.labels.tolist() == after.labels.tolist()
    assert "exists" in refusal("data", "convert", data, "--format", "coco", "--out", "yolo")
    assert "inside" in refusal("data", "convert", data, "--format", "coco", "--out", data / "copy")


@pytest.mark.parametrize("name", ["", None])
def test_a_class_needs_a_name(tmp_path, name):
    assert "has no name" in refusal("data", "check", coco(tmp_path, [], categories=[dict(id=1, name=name)]))


def test_an_empty_description_is_refused(tmp_path):
    write(yolo(tmp_path, "") / "data.yaml", "")
    assert "data.yaml: describes nothing" in refusal("data", "check", tmp_path)
