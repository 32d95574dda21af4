"""Datasets as labelling tools export them. Images are 200x100, with a drone at 110,50,130,60."""

import json
import unicodedata

import pytest
from helpers import sky, write

from mmuav.data.reading import read_corpus
from mmuav.errors import UserError

IMAGE = sky(200, 100)
BOX = [110, 50, 130, 60]
ROW = "0 0.6 0.55 0.1 0.1"
YAML = {"data.yaml": "names: [drone]"}


def xml(name="drone", more=""):
    box = "<bndbox><xmin>110</xmin><ymin>50</ymin><xmax>130</xmax><ymax>60</ymax></bndbox>"
    return f"<annotation><object><name>{name}</name>{box}{more}</object></annotation>"


def coco(*names, **keys):
    images = [dict(id=n, file_name=name, width=200, height=100) for n, name in enumerate(names)]
    boxes = [dict(image_id=n, category_id=1, bbox=[110, 50, 20, 10]) | keys for n in range(len(names))]
    return json.dumps(dict(images=images, annotations=boxes, categories=[dict(id=1, name="drone")]))


@pytest.fixture
def read(tmp_path):
    """Write images and text files. Gives the boxes by "split path", and the problems' kinds by place."""

    def read(images, texts, given=""):
        root = tmp_path / "set"
        for name, content in (dict.fromkeys(images.split(), IMAGE) | texts).items():
            write(root / name, content)
        read.corpus = corpus = read_corpus(root / given)
        boxes = {
            f"{split} {record.path.removeprefix(f'{root}/')}": record.boxes.round(3).tolist()
            for split, records in corpus.splits.items()
            for record in records
        }
        problems = [problem for problem in corpus.problems if problem.kind != "no validation split"]
        return boxes, {problem.place.removeprefix(str(root)).lstrip("/"): problem.kind for problem in problems}

    return read


@pytest.mark.parametrize(
    ("row", "shape"),
    [
        (ROW + " .55 .5 .65 .5 .65 .6 .55 .6", "kpt_shape: [4, 2]"),
        (ROW + " .55 .5 2 0 0 0", "kpt_shape: [2, 3]"),
        (ROW + " .55 .5 2 .6 .6 1", ""),
        (ROW, "kpt_shape: [4, 2]"),
        ("0 .55 .55 .6 .5 .65 .55 .6 .6", ""),
        ("0 0,6 0,55 0,1 0,1", ""),
        ("0\t0,6\t0,55\t0,1\t0,1", ""),
        ('0,"0,6","0,55","0,1","0,1"', ""),
        ("0 0,6 0,55 1,0E-1 0,1", ""),
        ("0 0.6,0.55,0.1,0.1", ""),
        ("0, 0.6, 0.55, 0.1, 0.1", ""),
    ],
)
def test_yolo_rows(read, row, shape):
    texts = {"data.yaml": f"names: [drone]\n{shape}", "val/a.txt": row}
    assert read("val/a.jpg", texts) == ({"val val/a.jpg": [BOX]}, {})


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (YAML | {"a.txt": ROW + " .55 .5 .65 .5 .65 .6 .55 .6"}, r"a.txt:1: .* keypoints"),
        ({"data.yaml": "names: [a]\nkpt_shape: [4, 2]", "a.txt": ROW + " .5 .5"}, "a.txt:1: .* `kpt_shape`"),
        ({"data.yaml": "names: [a]\nkpt_shape: 4", "a.txt": ROW}, "`kpt_shape` must be"),
        ({"val.json": coco("a.jpg", bbox=[0.55, 0.5, 0.1, 0.1])}, r"val.json:annotations\[0\]: .* fractions"),
        ({"val.json": coco("a.jpg", bbox=[0.55, 0.5, 0.004, 0.004])}, "fractions"),
        ({"a.xml": xml().replace(">1", ">.1").replace("0<", "<").replace(">5", ">.5").replace(">6", ">.6")}, "fract"),
        ({"val.json": coco("a.jpg", bbox=BOX)}, "two corners"),
        (YAML | {"export.csv": "drone,110,50,20,10,a.jpg,200,100"}, "export.csv seems to hold labels"),
        ({"a.json": '{"shapes": [{"points": [[1, 1], [5, 5]]}]}'}, "a.json is in another format"),
        ({"labels/a.png": IMAGE}, "no dataset recognised"),
        ({"a.png": IMAGE, "a.xml": xml()}, "a.xml: a could be"),
        ({"notes.txt": "filmed in May"}, "no dataset recognised"),
    ],
)
def test_what_would_be_misread_is_refused(read, texts, cause):
    with pytest.raises(UserError, match=cause):
        read("a.jpg", texts)


TURNED = [115, 45, 125, 65]


@pytest.mark.parametrize(
    ("name", "text", "box"),
    [
        ("val.json", coco("a.jpg", attributes=dict(rotation=90.0), segmentation=[]), TURNED),
        ("val.json", coco("a.jpg", attributes=dict(rotation=330)), [108.84, 45.67, 131.16, 64.33]),
        ("val.json", coco("a.jpg", attributes=dict(rotation=0.0, occluded=False)), BOX),
        ("val.json", coco("a.jpg", attributes=dict(rotation=90), segmentation=dict(counts=[1])), BOX),
        ("val.json", coco("a.jpg", bbox=[], segmentation=[[110, 50, 130, 55, 120, 60]]), BOX),
        (
            "a.xml",
            xml(more="<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>"),
            TURNED,
        ),
    ],
)
def test_turned_boxes_and_outlines_give_their_bounds(read, name, text, box):
    assert read("val/a.jpg", {f"val/{name}": text}) == ({"val val/a.jpg": [box]}, {})


@pytest.mark.parametrize(
    ("images", "texts", "missing"),
    [
        ("day/a.jpg", {"val.json": coco("day/a.jpg", "night/a.jpg")}, "val.json:night/a.jpg"),
        ("day/a.jpg day/b.jpg", {"val.json": coco("day/a.jpg", "night/b.jpg")}, "val.json:night/b.jpg"),
        ("images/a.jpg thumbs/b.jpg", {"val.json": coco("a.jpg", "b.jpg")}, "val.json:b.jpg"),
        ("val/a.jpg train/b.jpg", {"val.json": coco("a.jpg", "b.jpg")}, "val.json:b.jpg"),
        ("val/a.jpg", {"val.json": coco("a.jpg", "a.png")}, "val.json:a.png"),
        ("val/img/a.jpg test/img/b.jpg", {"val/xml/a.xml": xml(), "val/xml/b.xml": xml()}, "val/xml/b.xml"),
        ("one/a.jpg", {"one/a.xml": xml(), "two/a.xml": xml()}, "two/a.xml"),
    ],
)
def test_a_missing_images_labels_never_go_to_its_namesake(read, images, texts, missing):
    boxes, problems = read(images, texts)
    first, *others = images.split()
    assert [(name.split()[1], found) for name, found in boxes.items()] == [(first, [BOX])]
    assert problems == {missing: "missing image"} | dict.fromkeys(others, "unused image")


def test_sequences_that_number_their_frames_alike(read):
    names = [f"val/{sequence}/1.jpg" for sequence in "abcdefg"]
    boxes, problems = read(" ".join(names[1:]), {"val.json": coco(*names[:-1], "val/g/1.png")})
    assert (boxes, problems) == (
        {f"val {name}": [BOX] for name in names[1:]},
        {"val.json:val/a/1.jpg": "missing image"},
    )


@pytest.mark.parametrize("name", ["C:\\media\\upload\\3\\a.jpg", "../../label-studio/upload/3/a.jpg", "./a.png"])
def test_paths_of_another_machine_are_shed(read, name):
    assert read("images/a.jpg", {"result.json": coco(name)}) == ({"train images/a.jpg": [BOX]}, {})


@pytest.mark.parametrize(
    ("label", "text", "problems"),
    [
        ("labels/val/b.xml", xml(), {"labels/val/b.xml": "mixed formats"}),
        ("annotations/val.json", coco("b.jpg"), {"annotations/val.json": "mixed formats"}),
        ("labels/val_labels/b.txt", ROW, {"labels/val_labels": "unusual layout"}),
        ("annotations/b.txt", ROW, {"annotations": "unusual layout"}),
        ("labels/val/b.jpg.txt", ROW, {}),
        ("labels/val/B.txt.TXT", ROW, {}),
    ],
)
def test_labels_in_other_places_and_formats_are_read(read, label, text, problems):
    found = read("images/train/a.jpg images/val/b.jpg", YAML | {"labels/train/a.txt": ROW, label: text})
    assert found == ({"train images/train/a.jpg": [BOX], "val images/val/b.jpg": [BOX]}, problems)
    assert read.corpus.classes == ["drone"]


@pytest.mark.parametrize(
    ("label", "text"),
    [
        ("val/b.json", '{"shapes": [{"points": [[110, 50], [130, 60]]}]}'),
        ("val/b.xml", xml()[:-5]),
        ("runs/detect/predict/labels/b.txt", ROW),
    ],
)
def test_an_image_whose_label_cannot_be_used_is_no_background(read, label, text):
    found = read("val/a.jpg val/b.jpg val/c.jpg", YAML | {"val/a.txt": ROW, label: text})
    problems = {label: "unused label", "val/b.jpg": "doubtful background"}
    assert found == ({"val val/a.jpg": [BOX], "val val/c.jpg": []}, problems)


def test_nor_is_a_folder_that_a_table_of_another_format_labels(read):
    texts = YAML | {"train/a.txt": ROW, "export.csv": "drone,110,50,20,10,b.jpg,200,100\n,,,,,c.jpg,200,100"}
    found = read("train/a.jpg train/c.jpg more/b.jpg val/d.jpg", texts)
    problems = {"export.csv": "unused label", "more/b.jpg": "doubtful background"}
    assert found == ({"train train/a.jpg": [BOX], "train train/c.jpg": [], "val val/d.jpg": []}, problems)


VOC = {"Annotations/a.xml": xml(), "Annotations/b.xml": xml()}
DARKNET = {"obj/a.txt": ROW, "obj/b.txt": ROW, "obj.names": "drone", "train.txt": "data/obj/a.jpg"}
SETTINGS = "classes = 1\ntrain = data/train.txt\nvalid = data/test.txt\nnames = data/obj.names\nbackup = backup/"


@pytest.mark.parametrize(
    ("images", "texts", "given"),
    [
        ("img/a.jpg img/b.jpg", VOC | {"ImageSets/Main/Train.txt": "a", "ImageSets/Main/Validation.txt": "b"}, ""),
        ("img/a.jpg img/b.jpg", VOC | {"ImageSets/Main/default.txt": "a", "ImageSets/Main/valid.txt": "b.jpg"}, ""),
        ("img/a.jpg img/b.jpg", VOC | {"ImageSets/trainval.txt": "a\nb", "ImageSets/val.txt": "img\\b.jpg"}, ""),
        ("img/train/a.jpg img/val/b.jpg", VOC, ""),
        (
            "JPEGImages/x/1.jpg JPEGImages/y/1.jpg",
            {"Annotations/x/1.xml": xml(), "Annotations/y/1.xml": xml()}
            | {"ImageSets/Main/train.txt": "x/1", "ImageSets/Main/val.txt": "y/1", "ImageSets/Main/a_val.txt": "y/1 1"},
            "",
        ),
        ("obj/a.jpg obj/b.jpg", DARKNET | {"obj.data": SETTINGS, "test.txt": "/content/obj/b.jpg"}, ""),
        ("obj/a.jpg obj/b.jpg", DARKNET | {"obj.data": SETTINGS, "test.txt": "data/obj/b.jpg"}, "obj.data"),
        ("obj/a.jpg obj/b.jpg", DARKNET | {"valid.txt": "data/obj/b.jpg"}, ""),
        (
            "train/data/a.jpg validation/data/a.jpg",
            {"train/labels.json": coco("a.jpg"), "validation/labels.json": coco("a.jpg")},
            "",
        ),
        (
            "images/train/a.jpg images/validation/b.jpg",
            {"labels/train/a.txt": ROW, "labels/validation/b.txt": ROW}
            | {"dataset.yaml": "names: {0: drone}\npath: /x\ntrain: ./images/train\nvalidation: ./images/validation/"},
            "dataset.yaml",
        ),
        (
            "train/images/val/a.jpg val/images/val/b.jpg",
            {"train/labels/val/a.txt": ROW, "val/labels/val/b.txt": ROW}
            | {f"{split}/dataset.yaml": "names: [drone]\nval: ./images/val/" for split in ("train", "val")},
            "",
        ),
        ("trainset/a.jpg eval/b.jpg", YAML | {"trainset/a.txt": ROW, "eval/b.txt": ROW}, ""),
    ],
)
def test_the_users_own_split(read, images, texts, given):
    train, val = images.split()
    assert read(images, texts, given) == ({f"train {train}": [BOX], f"val {val}": [BOX]}, {})
    assert (read.corpus.classes, read.corpus.held_out) == (["drone"], [])


def test_a_val_folder_inside_train_is_not_trained_on(read):
    texts = {"data.yaml": "names: [drone]\ntrain: images\nval: images/val", "labels/val/b.txt": ROW}
    found = read("images/a.jpg images/val/b.jpg", texts)
    assert found == ({"train images/a.jpg": [], "val images/val/b.jpg": [BOX]}, {"": "overlapping splits"})


@pytest.mark.parametrize("label", ["a.txt", "annotations/a.txt"])
def test_bare_images_and_labels(read, label):
    boxes, problems = read("a.jpg", {label: ROW})
    assert (boxes, problems[""], read.corpus.classes) == ({"train a.jpg": [BOX]}, "unnamed classes", ["0"])


def test_a_folder_of_negatives(read, tmp_path):
    (tmp_path / "set/none/labels").mkdir(parents=True)
    texts = {"some/val/a.txt": ROW, "some/classes.txt": "drone"}
    assert read("none/images/a.jpg some/val/a.jpg", texts, "none") == ({"train none/images/a.jpg": []}, {})
    both = read_corpus([tmp_path / "set/some", tmp_path / "set/none"])
    assert (both.classes, [len(record.boxes) for [record] in both.splits.values()]) == (["drone"], [0, 1])


def test_each_folder_may_order_its_classes_in_its_own_way(read):
    texts = {"train/classes.txt": "drone\nbird", "val/classes.txt": "bird\ndrone", "train/a.txt": ROW, "val/a.txt": ROW}
    read("train/a.jpg val/a.jpg", texts)
    assert [read.corpus.classes[record.labels[0]] for [record] in read.corpus.splits.values()] == ["drone", "bird"]


def test_names_that_differ_in_case_or_in_how_accents_are_stored(read):
    texts = YAML | {"val/a.txt": ROW, "val/A.txt": "", unicodedata.normalize("NFD", "val/é.txt"): ROW}
    found = read("val/a.jpg val/A.jpg val/é.jpg", texts)
    assert found == ({"val val/A.jpg": [], "val val/a.jpg": [BOX], "val val/é.jpg": [BOX]}, {})


def test_a_yaml_answers_for_the_files_around_its_images_only(read):
    texts = {"set.yaml": "names: [drone]\npath: far/away\nval: images/val", "far/away/labels/val/a.txt": ROW}
    _, problems = read("far/away/images/val/a.jpg far/away/images/new/b.jpg holiday.jpg", texts, "set.yaml")
    assert problems == {"far/away/images/new/b.jpg": "unused image"}
