from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import mmuav, refusal

from mmuav.data.drawn.figures import CLASSES, KINDS, random_figure, random_light
from mmuav.data.drawn.scenes import add_figures, draw_scene
from mmuav.data.drawn.sprites import Pose, overlay, render
from mmuav.data.drawn.writing import find_photos
from mmuav.data.reading import read_corpus
from mmuav.structures.boxes import intersection

SKY = np.full((256, 384, 3), (210, 170, 140), np.uint8)


def sprite_of(name, seed, **changes):
    rng = np.random.default_rng(seed)
    pose = Pose(190.3, 120.6, rng.uniform(4, 40), *rng.uniform(-1, 1, 5))
    return render(KINDS[name].build(rng), replace(pose, **changes), random_light(rng))


@pytest.mark.parametrize("name", CLASSES)
def test_a_box_is_the_extent_of_what_is_drawn(name):
    for seed in range(30):
        sprite = sprite_of(name, seed)
        assert sprite.layers[:, :, 3].sum() > 1
        corner = [sprite.left, sprite.top] * 2
        for least, sign in ((0.002, 1), (0.9, -1)):  # all that shows reaches the box, and what is solid lies in it
            rows, columns = np.nonzero(sprite.layers[:, :, 3] > least)
            if len(rows):
                extent = np.add([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], corner)
                assert (sign * (extent - sprite.box) * (-1, -1, 1, 1) > -1.5).all(), seed


def test_a_build_moves_by_fractions_of_a_pixel_and_beats_its_wings():
    def centroid(sprite):
        moments = cv2.moments(sprite.layers[:, :, 3].copy())
        return sprite.left + moments["m10"] / moments["m00"]

    first, moved = sprite_of("drone", 1, scale=8), sprite_of("drone", 1, scale=8, x=190.8)
    assert centroid(moved) - centroid(first) == pytest.approx(0.5, abs=0.1)
    assert moved.box - first.box == pytest.approx([0.5, 0, 0.5, 0])
    assert not np.allclose(sprite_of("bird", 1, phase=0).box, sprite_of("bird", 1, phase=2).box)


@pytest.mark.parametrize("x", [-500, -3, 2, 383, 900])
def test_a_sprite_may_leave_the_frame(x):
    behind, change, _ = overlay(SKY, sprite_of("drone", 0, x=x, scale=20))
    assert behind.shape == change.shape and change.any() == (abs(x - 190) < 200)


def test_every_labelled_object_shows_and_keeps_clear_of_the_others():
    taken, seen = np.array([[100.0, 60, 220, 180]]), set()
    for seed in range(15):
        rng = np.random.default_rng(seed)
        image, boxes, labels = add_figures(SKY.copy(), [random_figure(rng, 99, CLASSES) for _ in range(8)], taken, rng)
        assert (image[60:180, 100:220] == SKY[60:180, 100:220]).all()
        assert (intersection(boxes[:, None], boxes) > 0).sum() == len(boxes)
        for left, top, right, bottom in boxes.round().astype(int):
            assert cv2.absdiff(image, SKY)[max(top - 1, 0) : bottom + 1, left:right].max() > 5
        seen.update(labels.tolist())
    assert len(seen) == len(CLASSES)


def test_any_photo_gives_a_valid_scene_that_follows_from_the_seed():
    for seed in range(25):
        rng = np.random.default_rng(seed)
        height, width = rng.integers(64, 260, 2)
        photo = rng.integers(0, rng.choice([1, 30, 256]), (height, width, 3), np.uint8)
        scene, again = (draw_scene(photo, np.random.default_rng(seed)) for _ in range(2))
        assert scene.image.shape == photo.shape and all(map(np.array_equal, scene, again, strict=True))
        assert (scene.boxes >= 0).all() and (scene.boxes <= (width, height, width, height)).all()


def test_the_command_writes_a_dataset_with_val_on_other_photos(tmp_path):
    (tmp_path / "site").mkdir()
    for side in (128, 160, 192):  # a scene's size tells which photo it is from
        cv2.imwrite(f"site/{side}.png", SKY[:side])
    mmuav("data", "draw", "site", "--out", "drawn", "--count", 20)
    corpus = read_corpus("drawn")
    train, val = ({record.height for record in corpus.splits[split]} for split in ("train", "val"))
    assert (corpus.classes, corpus.problems) == (CLASSES, [])
    assert (len(train), len(val), train & val) == (2, 1, set())
    assert len(corpus.splits["train"]) == 18 and sum(len(record.boxes) for record in corpus.splits["train"]) > 30


def test_unusable_pictures_are_skipped_by_name(tmp_path):
    cv2.imwrite("good.JPG", SKY)
    cv2.imwrite("icon.png", SKY[:16, :16])
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "good.JPG").read_bytes()[:100])
    (tmp_path / "._good.JPG").write_text("a Mac's resource fork")
    with pytest.warns(UserWarning, match="cut.jpg|icon.png") as caught:
        assert find_photos([tmp_path]) == {tmp_path / "good.JPG": (384, 256)}
    assert len(caught) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing"], "missing: no such"),
        (["empty"], "empty: no usable picture"),
        (["sky.png", "--count", 1], "count must be"),
        (["sky.png", "--seed", -1], "seed must be"),
        (["sky.png", "--size", 10, 4000], "10x4000"),
        (["sky.png", "--out", "sky.png"], "exists"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(tmp_path, arguments, message):
    (tmp_path / "empty").mkdir()
    cv2.imwrite("sky.png", SKY)
    assert message in refusal("data", "draw", "--out", "drawn", *arguments)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["empty", "sky.png"]
