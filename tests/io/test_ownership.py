import json
import os
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import make_dataset, mmuav, refusal, sky, write

from mmuav.errors import UserError
from mmuav.io.files import new_folder
from mmuav.io.ownership import LEDGER, claim_folder, refuse_inside_dataset


def test_runs_at_once_get_a_folder_each(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        folders = set(pool.map(lambda _: claim_folder(tmp_path, "log", ["drawn"]), range(40)))
    assert len(folders) == 40 and tmp_path in folders


def test_a_report_replaces_ours_and_keeps_the_users(exported, data, tmp_path):
    command, mine = ["test", exported, "--data", data, "--out", "out"], write(tmp_path / "out/predictions.json", "[]")
    with pytest.warns(UserWarning, match="predictions_2.json"):
        mmuav(*command)
    names = set(os.listdir("out"))
    os.remove(f"out/{LEDGER}")  # as 0.2.0 left its reports
    mmuav("test", "--predictions", "out/predictions_2.json", *command[2:], "--protocol", "ultralytics")
    assert mine.read_text() == "[]" and set(os.listdir("out")) == names
    assert json.loads(Path("out/metrics.json").read_text())["protocol"] == "ultralytics"


def test_a_sheet_replaces_only_a_sheet(data, tmp_path):
    command, photo = ["data", "check", data, "--no-duplicates", "--sheet"], write(tmp_path / "photo.jpg", sky(64, 64))
    before = photo.read_bytes()
    assert "photo.jpg exists" in refusal(*command, photo) and photo.read_bytes() == before
    mmuav(*command, "sheet.jpg")
    mmuav(*command, "sheet.jpg")
    assert "inside a dataset" in refusal(*command, data / "images/val/sheet.jpg")


@pytest.mark.parametrize(
    ("mine", "out", "format"),
    [("a.onnx", "a.onnx", "onnx"), ("a.bin", "a.xml", "openvino"), ("a/model.xml", "a", "openvino")],
)
def test_an_export_keeps_a_model_of_the_users(mine, out, format, tmp_path):
    write(tmp_path / mine, "mine")
    assert f"{mine} exists" in refusal("export", "absent.pth", "--format", format, "--out", out)


def test_an_empty_mount_point_takes_a_new_folder(tmp_path):
    """Nothing can be renamed onto one, or into it from outside."""
    (tmp_path / "disk/lost+found").mkdir(parents=True)
    inode = os.stat("disk").st_ino
    with new_folder(Path("disk")) as folder:
        write(folder / "labels/a.txt", "0")
        assert folder.resolve().is_relative_to(tmp_path / "disk") and not os.path.exists("disk/labels")
    assert os.stat("disk").st_ino == inode and sorted(os.listdir("disk")) == ["labels", "lost+found"]


def test_no_output_goes_among_a_datasets_images(tmp_path):
    make_dataset(tmp_path / "yolo", 1, 1)
    for name in (
        *("flat/a.jpg", "flat/a.txt", "flat/b.jpg", "flat/b.xml", "clips/videos/a.mp4", "clips/annotations/a.txt"),
        *("a.jpg", "a.txt", "voc/JPEGImages/a.jpg", "voc/Annotations/a.xml", "photos/images/a.jpg"),
        *("coco/train2017/a.jpg", "coco/annotations/a.json", "rf/train/a.jpg", "rf/train/_annotations.coco.json"),
    ):
        write(tmp_path / name, "")
    os.symlink("yolo/images", "link")
    for out in (
        "clips/videos/x",
        "yolo/images/val/new/out",
        "link/out",
        "flat",
        "voc/JPEGImages/x",
        "coco/train2017/x",
        "rf/train/x",
    ):
        with pytest.raises(UserError, match="inside a dataset"):
            refuse_inside_dataset(Path(out))
    for out in ("yolo/runs", "photos/images/out", "."):
        refuse_inside_dataset(Path(out))


def test_a_full_disk_leaves_valid_json():
    program = f"""
import pathlib, resource
from mmuav.io.files import GrowingFile
resource.setrlimit({resource.RLIMIT_FSIZE}, (100, 100))
file = GrowingFile(pathlib.Path("a.json"), "[0", "]")
while True:
    file.append(", 123456")
"""
    assert "a.json" in subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert json.loads(Path("a.json").read_text()) == [0] + [123456] * 12
