"""Augmented samples: the boxes must be where the pixels are."""

import numpy as np
import pytest
from helpers import make_dataset, put, sky, write

from mmuav.data.crop_plan import plan_crops
from mmuav.data.reading import read_corpus
from mmuav.data.records import Record
from mmuav.datasets.base import BatchRequest
from mmuav.datasets.crops import CropDataset
from mmuav.datasets.mosaics import MosaicDataset
from mmuav.datasets.transforms.colour import invert_contrast
from mmuav.datasets.transforms.paste import cut_out, paste


def samples(dataset, count=150, **request):
    return [
        dataset.sample(BatchRequest(0, step, 1, range(1), **request), None, np.random.default_rng(step))
        for step in range(count)
    ]


def dark(image):
    return image.max(2) < 65


def mask_of(boxes, shape, margin=1):
    mask = np.zeros(shape[:2], bool)
    for x1, y1, x2, y2 in (boxes + np.array([-1, -1, 1, 1]) * margin).round().astype(int).clip(0):
        mask[y1:y2, x1:x2] = True
    return mask


@pytest.fixture
def corpus(tmp_path):
    return read_corpus(make_dataset(tmp_path, 16, 1, (400, 300), ["drone"], (8, 200)))


@pytest.mark.parametrize("degrees", [0, 10])
def test_mosaic_boxes_fit_their_objects(corpus, degrees):
    dataset = MosaicDataset(dict(size=256), degrees=degrees, hsv=(0, 0, 0), split="train", corpus=corpus)
    drawn = samples(dataset)
    for image, boxes, *_ in drawn:
        for box in boxes[(boxes[:, :2] > 0).all(1) & (boxes[:, 2:] < 256).all(1)]:
            assert (
                dark(image)[mask_of(box[None], image.shape, -1)].sum()
                >= (1 - degrees / 25) * mask_of(box[None], image.shape, -1).sum()
            )
    assert sum(len(sample[1]) for sample in drawn) > 150
    assert max(len(sample[1]) for sample in samples(dataset, final=True)) == 1


def test_mosaic_keeps_a_one_pixel_box(tmp_path):
    write(tmp_path / "images/train/a.png", sky(64, 64))
    write(tmp_path / "labels/train/a.txt", "0 .5 .5 .015 .015")
    dataset = MosaicDataset(dict(size=64), mosaic=0, split="train", corpus=read_corpus(tmp_path))
    assert {len(sample[1]) for sample in samples(dataset, 20)} == {1}


def test_no_part_of_an_object_is_background_in_a_crop(corpus):
    dataset = CropDataset(dict(size=None), light=0, split="train", corpus=corpus)
    labels = []
    for image, boxes, own, *_ in samples(dataset, 300):
        assert not dark(image)[~mask_of(boxes, image.shape)].any()
        assert dark(image)[mask_of(boxes[own == 0], image.shape, -1)].all()
        labels += own.tolist()
    assert labels.count(0) > 100 and labels.count(-1) > 10


def test_a_mined_spot_leads_back_to_its_pixels(corpus):
    dataset = CropDataset(dict(size=None), objects=1, mined=0, light=0, split="train", corpus=corpus)
    batch = dataset[BatchRequest(0, 0, 40, range(40))]
    targets = batch["data_samples"]["bboxes_labels"].numpy()
    points = np.column_stack([targets[:, 0], (targets[:, 2:4] + targets[:, 4:]) / 2])
    spots = dataset.locate(batch, points)
    assert (len(batch["inputs"]), len(spots)) == (40, 40)
    for (crop, across, down), (index, x, y, _) in zip(points.astype(int), spots.astype(int)):
        assert batch["inputs"][crop, :, down, across].max() < 65 and dark(dataset.cache.get(index))[y, x]


def test_a_pasted_object_brings_no_sky():
    cutout = cut_out(put(np.full((60, 60, 3), 200, np.uint8), [25, 25, 35, 31]), np.float32([20, 20, 40, 40]), 0)
    scene = np.full((80, 80, 3), 120, np.uint8)
    box = paste(scene, cutout, 1.0, np.zeros((0, 4)), np.random.default_rng(0))
    changed = (scene != 120).any(2)
    assert changed.sum() == 60 and not changed[~mask_of(box[None], scene.shape, 0)].any()
    assert (
        cut_out(np.random.default_rng(0).integers(0, 255, (60, 60, 3), np.uint8), np.float32([20, 20, 40, 40]), 0)
        is None
    )


@pytest.mark.parametrize(
    ("frame", "side", "size"), [(960, 12, 960), (3840, 20, 3840), (3840, 200, 480), (640, 3, 1280)]
)
def test_the_working_size_follows_the_objects(frame, side, size):
    plan = plan_crops(
        [Record("a", frame, frame // 2, np.array([[0.0, 0, side, side]]), np.zeros(1, int), np.zeros(1, bool))]
    )
    assert plan.framing.size == size and size / plan.zooms[-1] <= plan.largest < plan.crop


@pytest.mark.parametrize(("side", "size"), [(20, 960), (10, 1344), (6, 1920)])
def test_frames_are_enlarged_for_the_least_side(side, size):
    record = Record("a", 960, 540, np.array([[0.0, 0, side, side]]), np.zeros(1, int), np.zeros(1, bool))
    assert plan_crops([record], least_side=14).framing.scaled_size(960, 540)[0] == size


def test_a_sliding_pool_reaches_every_frame(corpus):
    dataset = CropDataset(dict(size=None), cache_gb=0.002, split="train", corpus=corpus)
    assert dataset.cache.capacity < 8
    assert len({sample.origin[0] for sample in samples(dataset, 500)}) == 16


def test_inverting_makes_a_dark_object_light_and_keeps_the_sky():
    image = np.full((96, 96, 3), (200, 140, 90), np.uint8)
    image[40:46, 40:50] = 60
    inverted = invert_contrast(image).astype(int)
    assert np.abs(inverted[0, 0] - image[0, 0]).max() <= 1 and (inverted[42, 42] > 195).all()
