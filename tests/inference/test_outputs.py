import json
from pathlib import Path

import numpy as np
import pytest
from helpers import CLASSES, lines, mmuav, put, refusal, sky, write, write_video
from PIL import Image

from mmuav.data.reading import read_corpus
from mmuav.inference.sources import expand

BOX = [100, 60, 120, 76]
IMAGE = put(sky(160, 96), BOX)


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_later_run_loses_nothing_of_an_earlier_one(exported, tmp_path):
    options = ["--model", exported, "--track", "--format", "coco", "yolo", "--out", "out"]
    refusal("detect", write(tmp_path / "bad.mp4", "no video"), *options)
    mmuav("detect", write_video(tmp_path / "a.mp4", [IMAGE] * 10), *options)
    first = files("out")
    refusal("detect", "bad.mp4", *options)
    assert files("out") == first and len(lines(tmp_path / "out/alerts.jsonl")) == 1
    mmuav("detect", "a.mp4", *options)
    assert files("out").items() > first.items() and len(files("out/run2")) == len(first)


@pytest.mark.parametrize("name", ["results.json", "drawn/a.jpg", "detections.jsonl"])
def test_a_file_of_the_users_is_kept(name, exported, tmp_path, capsys):
    mine = write(tmp_path / "out" / name, "mine")
    mmuav("detect", write(tmp_path / "a.jpg", IMAGE), "--model", exported, "--format", "coco", "--out", "out")
    assert mine.read_text() == "mine" and len(lines(tmp_path / "out/run2/detections.jsonl")) == 1
    assert "out/run2" in capsys.readouterr().out


def test_out_inside_a_dataset_is_refused(exported, data):
    assert "inside a dataset" in refusal("detect", data, "--model", exported, "--out", data / "images/train/out")


def test_labels_from_a_video_are_a_dataset_and_results_say_what_they_are_of(exported, tmp_path):
    write_video(tmp_path / "a.mp4", [IMAGE] * 4)
    write(tmp_path / "b.png", IMAGE)
    mmuav("detect", "a.mp4", "b.png", "--model", exported, "--format", "yolo", "coco")
    corpus = read_corpus(["detections/yolo"])
    boxes = np.concatenate([record.boxes for split in corpus.splits.values() for record in split])
    assert corpus.classes == CLASSES and boxes == pytest.approx(np.array([BOX] * 5), abs=2)
    results = json.loads(Path("detections/results.json").read_text())
    expected = [("a.mp4", frame, "drone") for frame in range(4)] + [("b.png", None, "drone")]
    assert [(row["file_name"], row.get("frame"), row["category_name"]) for row in results] == expected


def test_each_file_of_a_folder_is_read_or_named(exported, tmp_path, capsys):
    write(tmp_path / "in/long.png", put(sky(70_000, 100), BOX))
    for name in ("a.JPE", "b.ppm", "c.jp2", "d.gif", "e.tga"):
        Image.fromarray(IMAGE).save(f"in/{name}")
    Image.fromarray(IMAGE).save("in/stack.tif", save_all=True, append_images=[Image.fromarray(IMAGE)])
    write_video(tmp_path / "in/f.h264", [IMAGE] * 2)
    write(tmp_path / "in/empty.mov", "")
    Path("in/link.jpg").symlink_to("absent")
    with pytest.warns(UserWarning) as warned:
        refusal("detect", "in", "--model", exported)
    read = {Path(line["source"]).name for line in lines(tmp_path / "detections/detections.jsonl")}
    assert read == {"long.png", "a.JPE", "b.ppm", "c.jp2", "d.gif", "stack.tif", "f.h264"}
    said = capsys.readouterr().err + str([str(warning.message) for warning in warned])
    assert all(name in said for name in ("e.tga", "stack.tif", "empty.mov", "link.jpg"))


def test_sources_come_in_counting_order_each_under_its_own_name(tmp_path):
    names = [str(write(tmp_path / f"in/{number}.jpg", "")) for number in (1, 2, 10)]
    assert [source.name for source in expand([str(tmp_path / "i*")])] == names
    assert [source.name for source in expand(["rtsp://a:b@cam", "rtsp://c:d@cam"])] == ["rtsp://cam", "rtsp://cam_2"]
