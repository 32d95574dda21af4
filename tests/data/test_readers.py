"""Seeded round trips: write random labels in each format, clean or as people save them, and read them back."""

import json

import numpy as np
import pytest
from helpers import sky, write, write_video

from mmuav.data.formats import uavdt, visdrone
from mmuav.data.reading import read_corpus

WIDTH, HEIGHT, FRAMES = 96, 64, 4
IMAGE = sky(WIDTH, HEIGHT)


def yolo(root, frames, save):
    save(root / "data.yaml", "val: ../valid/images\nnames:\n  0: drone\n  1: bird\n")
    for n, boxes in enumerate(frames):
        write(root / f"valid/images/图 {n}.JPG", IMAGE)
        rows = (
            f"{k} {(x + w / 2) / WIDTH} {(y + h / 2) / HEIGHT} {w / WIDTH} {h / HEIGHT}\n" for k, x, y, w, h in boxes
        )
        save(root / f"valid/labels/图 {n}.txt", "".join(rows))
    return ["drone", "bird"]


def coco(root, frames, save):
    images = [dict(id=50 - n, file_name=write(root / f"images/val/{n}.png", IMAGE).name) for n in range(FRAMES)]
    rows = [(n, box) for n, boxes in enumerate(frames) for box in boxes]
    annotations = [dict(id=0, image_id=50 - n, category_id=[9, 3][box[0]], bbox=box[1:]) for n, box in rows]
    categories = [dict(id=9, name="drone"), dict(id=3, name="bird")]
    content = dict(images=images, annotations=annotations, categories=categories)
    save(root / "annotations/instances_val2017.json", json.dumps(content, indent=1))
    return ["drone", "bird"]


def voc(root, frames, save):
    for n, boxes in enumerate(frames):
        write(root / f"val/img/{n}.jpg", IMAGE)
        objects = "".join(
            f"<object>\n<name>{['UAV', 'bird'][k]}</name><bndbox><xmin>{x}</xmin><ymin>{y}</ymin><xmax>{x + w}</xmax>"
            f"<ymax>{y + h}</ymax></bndbox></object>\n"
            for k, x, y, w, h in boxes
        )
        save(root / f"val/xml/{n}.xml", f"<annotation>\n<filename>wrong.jpg</filename>{objects}</annotation>")
    return ["UAV", "bird"]


def visdrone_det(root, frames, save):
    for n, boxes in enumerate(frames):
        write(root / f"VisDrone2019-DET-val/images/{n}.jpg", IMAGE)
        rows = (f"{x},{y},{w},{h},1,{k + 1},0,0{',' * (n % 2)}\n" for k, x, y, w, h in boxes)
        save(root / f"VisDrone2019-DET-val/annotations/{n}.txt", "".join(rows))
    return visdrone.CLASSES


def uavdt_det(root, frames, save):
    for n in range(FRAMES):
        write(root / f"UAV-benchmark-M/M0203/img{n + 1:06d}.jpg", IMAGE)
    rows = (f"{n + 1},7,{x},{y},{w},{h},1,1,{k + 1}\n" for n, boxes in enumerate(frames) for k, x, y, w, h in boxes)
    save(root / "GT/M0203_gt_whole.txt", "".join(rows))
    save(root / "GT/M0203_gt.txt", "1,1,1,1,5,5,1,1,-1\n")
    save(root / "GT/M0203_gt_ignore.txt", "")
    save(root / "M_attr/test/M0203_attr.txt", "1,0,0\n")
    return uavdt.CLASSES


def drone_vs_bird(root, frames, save):
    write_video(root / "val/videos/clip.mp4", [IMAGE] * FRAMES)
    rows = (
        [n, len(boxes), *(x for k, *box in boxes for x in (*box, ["drone", "bird"][k]))]
        for n, boxes in enumerate(frames)
    )
    save(root / "val/annotations/clip.txt", "".join(" ".join(map(str, row)) + "\n" for row in rows))
    return ["drone", "bird"]


def anti_uav(root, frames, save):
    for boxes in frames:
        boxes[:] = [[0, *box[1:]] for box in boxes[:1]]
    if len(frames[0]):
        write_video(root / "val/seq/IR.mp4", [IMAGE] * FRAMES)
    for n in range(0 if len(frames[0]) else FRAMES):
        write(root / f"val/seq/{n + 8}.jpg", IMAGE)
    content = dict(exist=[len(boxes) for boxes in frames], gt_rect=[boxes[0][1:] if boxes else [] for boxes in frames])
    save(root / "val/seq/IR_label.json", json.dumps(content, indent=1))
    return ["drone"]


def windows(path, text):
    write(path, b"\xef\xbb\xbf" + (text.replace("\n", " \r\n\r\n") + "\r\n").encode())


def strays(path, text):
    write(path.with_suffix(path.suffix.upper()), text.rstrip("\n"))
    for name in (
        f"._{path.name}",
        ".DS_Store",
        "Thumbs.db",
        f"__MACOSX/{path.name}",
        f".ipynb_checkpoints/{path.name}",
    ):
        write(path.parent / name, b"\x00\x05\x16\x07\xff")


def spreadsheet(path, text):
    if path.suffix == ".txt":
        text = text.replace(",", ";").replace(" ", ";").replace(".", ",")
    write(path, text)


def commented(path, text):
    write(path, f"# by a script\n{text.replace(chr(10), ' # seen' + chr(10))}" if path.suffix == ".txt" else text)


def tabs(path, text):
    write(path, text.replace(",", "\t").replace(" ", "\t").replace("\n", "\r") if path.suffix == ".txt" else text)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("save", [write, windows, strays, spreadsheet, commented, tabs])
@pytest.mark.parametrize("layout", [yolo, coco, voc, visdrone_det, uavdt_det, drone_vs_bird, anti_uav])
def test_round_trip(tmp_path, layout, save, seed):
    rng = np.random.default_rng(seed)
    frames = [
        [[int(rng.integers(2)), *(rng.integers(2, [120, 80, 60, 40]) / 2).tolist()] for _ in range((n + seed) % 3)]
        for n in range(FRAMES)
    ]
    names, before = layout(tmp_path, frames, save), sorted(tmp_path.rglob("*"))
    corpus = read_corpus(tmp_path)
    assert not corpus.problems and list(corpus.splits) == ["val"] and sorted(tmp_path.rglob("*")) == before
    for record, boxes in zip(corpus.splits["val"], frames, strict=True):
        assert (record.width, record.height) == (WIDTH, HEIGHT)
        assert [corpus.classes[label] for label in record.labels] == [names[box[0]] for box in boxes]
        assert record.boxes.ravel().tolist() == pytest.approx(
            [v for _, x, y, w, h in boxes for v in (x, y, x + w, y + h)]
        )
