"""A file of results is scored on the images and classes that it means, or is refused."""

import json
import shutil

import pytest
from helpers import make_dataset, mmuav, sky, write, write_video

from mmuav.data.reading import read_corpus
from mmuav.errors import UserError
from mmuav.evaluation.predictions import image_name, read_results
from mmuav.evaluation.scoring import Scores

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
IMAGE = sky(200, 100)
NUMBERS = range(1, 13)


def dataset(root, step=14, splits=("val",)):
    """1.jpg to 12.jpg, each with a drone `step` px on from the last."""
    write(root / "data.yaml", "names: [drone, bird]")
    for split in splits:
        for number in NUMBERS:
            write(root / f"{split}/images/{number}.jpg", IMAGE)
            write(root / f"{split}/labels/{number}.txt", f"0 {(step * number + 10) / 200} .55 .1 .1")
    return root


def result(number, step=14, **keys):
    return dict(bbox=[step * number, 50, 20, 10], score=0.9) | dict(image_id=number, category_id=0) | keys


def score(data, results, **options):
    corpus = read_corpus(data, **options)
    path = write(data.parent / "results.json", json.dumps(results))
    found = read_results(str(path), corpus.splits["val"], corpus.category_ids["val"], corpus.classes)
    metrics = Scores(corpus.splits["val"], corpus.classes, found, corpus.classes).headline()
    return round(metrics["mAP_50"], 6)


@pytest.fixture
def data(tmp_path):
    return dataset(tmp_path / "data")


@pytest.mark.parametrize("category", [0, 1])
@pytest.mark.parametrize("named", [False, True])
def test_stems_as_whole_numbers_and_classes_from_one(data, named, category):
    names = [dict(file_name=f"{n}.jpg") if named else {} for n in NUMBERS]
    assert score(data, [result(n, category_id=category, **name) for n, name in zip(NUMBERS, names)]) == 1


def test_places_in_the_split_and_stems_as_text(data):
    in_order = sorted(NUMBERS, key=str)
    assert score(data, [result(n, image_id=place) for place, n in enumerate(in_order, 1)]) == 1
    assert score(data, [result(n, image_id=str(n)) for n in NUMBERS]) == 1
    with pytest.warns(UserWarning, match="fit badly"):
        assert score(data, [result(n, image_id=place, category_id=1) for place, n in enumerate(in_order, 1)]) == 0
    assert score(data, []) == 0


def test_ids_that_fit_both_ways_need_a_name(tmp_path):
    data = dataset(tmp_path / "data", step=0)
    with pytest.raises(UserError, match="place in the split or its file's name"):
        score(data, [result(n, step=0) for n in NUMBERS])
    records = read_corpus(data).splits["val"]
    assert score(data, [result(record.id, step=0, **image_name(record)) for record in records]) == 1


@pytest.mark.parametrize("moved", [False, True])
def test_names_outrank_ids_and_other_splits_are_not_scored(tmp_path, moved):
    data = dataset(tmp_path / "data", splits=("train", "val"))
    root = "C:\\elsewhere" if moved else data
    keys = dict(image_id=1, category_id=2, category_name="Drone")
    right = [result(n, file_name=f"{root}/val/images/{n}.jpg", **keys) for n in range(1, 12)]
    others = [result(0, file_name=f"{root}/train/images/{n}.jpg", score=1, **keys) for n in NUMBERS]
    kite = right[0] | dict(category_name="kite", bbox=[0, 0, 5, 5], score=1)
    assert score(data, [*others, *right, kite]) == score(data, right) == pytest.approx(11 / 12, abs=0.01)
    with pytest.raises(UserError, match="none of its files"):
        score(data, others)
    with pytest.raises(UserError, match="No class is shared"):
        score(data, [kite])


def test_names_on_only_some_results_are_refused(data):
    with pytest.raises(UserError, match=r"\[1\]: has no category_name"):
        score(data, [result(11, category_name="drone"), result(12)])


def test_a_name_that_two_images_have_is_refused(data):
    shutil.copytree(data / "val", data / "more/val")
    with pytest.raises(UserError, match="Give its folder too"):
        score(data, [result(3, file_name="3.jpg")])


def test_the_list_beside_the_results_names_their_images(data, tmp_path):
    rows = [dict(id=13 - n, source=f"{data}/val/images/{n}.jpg", frame=0) for n in NUMBERS]
    write(tmp_path / "results_images.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    assert score(data, [result(n, image_id=13 - n, category_id=1) for n in NUMBERS]) == 1
    with pytest.raises(UserError, match="image_id 13"):
        score(data, [result(13)])


def test_what_detect_writes_scores_as_the_model_does(exported, tmp_path):
    data = make_dataset(tmp_path / "data", 2, 8)
    for path in data.glob("labels/*/*.txt"):  # the data orders its classes unlike the model
        path.write_text(f"{1 - int(row[0])}{row[1:]}" if (row := path.read_text()) else "")
    write(data / "data.yaml", "names: [bird, drone]")
    mmuav("test", exported, "--data", data, "--out", "direct")
    mmuav("detect", data / "images", "--model", exported, "--format", "coco", "--score-thr", 0.001, "--out", "found")
    mmuav("test", "--predictions", "found/results.json", "--data", data, "--out", "saved")
    direct, saved = (json.loads((tmp_path / out / "metrics.json").read_text())["mAP"] for out in ("direct", "saved"))
    assert saved == pytest.approx(direct) and direct > 0.3


def test_video_frames_that_the_stride_skips_are_not_scored(tmp_path):
    video = write_video(tmp_path / "data/val/clip.mp4", [IMAGE] * 6)
    write(tmp_path / "data/val/clip.txt", "".join(f"{n} 1 {14 * n} 50 20 10 drone\n" for n in range(6)))
    results = [result(n, file_name=str(video), category_name="drone") for n in range(6)]
    assert score(tmp_path / "data", [row | dict(frame=n) for n, row in enumerate(results)], frame_stride=2) == 1
    with pytest.raises(UserError, match='need a "frame"'):
        score(tmp_path / "data", results)


@pytest.mark.parametrize("results", [{}, 7, [7], [[1]], [dict(bbox=[1, 1, 2, 2], score=1)], [result(1, image_id=[1])]])
def test_other_json_is_refused(data, results):
    with pytest.raises(UserError, match=r"results\.json"):
        score(data, results)
