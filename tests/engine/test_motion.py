"""Motion from training to exports, on a mover that no single frame shows."""

import cv2
import numpy as np
import pytest
import torch
from helpers import lines, mmuav, quick_run, unsettle, write, write_video, zoo_model

from mmuav import Detector
from mmuav import test as score
from mmuav.checkpoints.format import read_checkpoint
from mmuav.checkpoints.transfer import transfer
from mmuav.data.reading import read_corpus
from mmuav.datasets.base import BatchRequest
from mmuav.inference.frames import Frame, Source
from mmuav.registry import DATASETS
from mmuav.structures.motion import UNCHANGED, UNKNOWN

MOTION = {"model.motion_gaps": [0.07, 0.2]}
SIDE = 8


def write_clip(folder, seed, count=40):
    """Among many squares that stand still, under a panning camera, one moves."""
    rng = np.random.default_rng(seed)
    world = np.dstack([cv2.resize(rng.integers(60, 140, (20, 28), np.uint8), (220, 160))] * 3)
    for x, y in rng.integers((200, 150), size=(40, 2)):
        world[y : y + SIDE, x : x + SIDE] = 240
    frames, rows, (x, y) = [], [], rng.integers(20, 50, 2)
    for number in range(count):
        frames.append(world[8:136, number : number + 160].copy())
        left, top = x + 2 * number, y + number
        frames[-1][top : top + SIDE, left : left + SIDE] = 240
        rows += [f"{number} 1 {left} {top} {SIDE} {SIDE} drone\n"] * (number >= 6)
    write(folder / f"{seed}.txt", "".join(rows))
    return write_video(folder / f"{seed}.mp4", frames, g="12")


@pytest.fixture(scope="module")
def clips(once):
    return once("clips", lambda path: [write_clip(path / ("train" if n else "val"), n) for n in range(4)])


@pytest.fixture(scope="module")
def moving(once, clips):
    options = {**MOTION, "train_dataloader.batch_size": 8, "train_dataloader.dataset.motion.dropped": 0}
    options |= {"train_dataloader.dataset.crop": 64, "train_dataloader.dataset.crops_per_image": 16}
    options |= {"framing.size": 160, "model.test_cfg.zooms": [1, 4]}
    return once("moving", lambda path: quick_run(clips, options=options, work_dir=path, steps=160))


def test_validation_test_detect_and_the_export_see_the_same_motion(clips, moving, tmp_path):
    validated = read_checkpoint(moving / "last.pth")["training"]["loop"]["history"][-1]["mAP_50"]
    mmuav("export", moving, "--out", "model.onnx")
    assert validated > 0.7
    for model in (moving, "model.onnx"):
        assert score(model, clips).metrics["mAP_50"] == pytest.approx(validated, abs=0.01)

    video, detector = clips / "val/0.mp4", Detector("model.onnx")
    mmuav("detect", video, "--model", "model.onnx", "--no-draw")
    results = list(detector.stream(video))
    written = [row for row in lines(tmp_path / "detections/detections.jsonl") if row["frame"] == 20]
    assert len(written) > 0 and len(results[20]) == 1
    images = [result.frame.image for result in results]
    by_hand = detector(images[20], [images[18], images[14]])
    assert np.array_equal(by_hand.boxes, results[20].boxes)
    assert not np.array_equal(detector(images[20]).scores, by_hand.scores)


def test_each_source_and_each_connection_has_a_past_of_its_own(clips, moving):
    detector = Detector(moving, score_thr=0.05)
    alone = [[*detector.stream(clips / f"train/{n}.mp4")][:12] for n in (1, 2)]
    mixed = [*detector.stream(result.frame for pair in zip(*alone) for result in pair)]
    assert all(np.array_equal(a.scores, b.scores) for a, b in zip(alone[1], mixed[1::2], strict=True))

    camera, images = Source("0", "live"), [result.frame.image for result in alone[0]]
    frames = [Frame(camera, n, image, n / 30, connection=1 + (n == 11)) for n, image in enumerate(images)]
    assert np.array_equal([*detector.stream(frames)][-1].scores, detector(images[11]).scores)


def batch_of(data, kind, **options):
    motion = dict(gaps=(0.07, 0.2), dropped=0, hovering=0) | options.pop("motion", {})
    config = dict(type=kind, framing=dict(size=160), split="train", corpus=read_corpus(data), motion=motion)
    batch = DATASETS.build(config | options)[BatchRequest(0, 0, 24, range(24))]
    return batch["inputs"].numpy(), batch["data_samples"]["bboxes_labels"].numpy().round().astype(int)


FLIPPED = dict(pipeline=[dict(type="mmdet.RandomFlip", prob=1.0, direction="vertical"), dict(type="mmuav.Fog")])


@pytest.mark.parametrize("source", ["clips", "data"])
@pytest.mark.parametrize(
    ("kind", "options"),
    [("CropDataset", {}), ("CropDataset", FLIPPED), ("MosaicDataset", {}), ("DrawnCropDataset", {})],
)
def test_a_sample_s_planes_show_its_objects_moving(request, source, kind, options):
    inputs, targets = batch_of(request.getfixturevalue(source), f"mmuav.{kind}", **options)
    planes = inputs[:, 3].astype(int) - UNCHANGED
    on_objects = [
        planes[i, top:bottom, left:right].max() for i, label, left, top, right, bottom in targets if label >= 0
    ]
    assert inputs.shape[1] == 5 and len(on_objects) > 8
    assert np.percentile(on_objects, 25) > 40 > 3 * np.median(planes)


def test_a_share_of_samples_are_stills(data):
    inputs, _ = batch_of(data, "mmuav.CropDataset", motion=dict(dropped=0.5))
    assert 5 < (inputs[:, 3:] == UNKNOWN).all((1, 2, 3)).sum() < 19


def test_the_papers_models_take_motion():
    for name in ("rsb_yolov11", "rescbam_yolov11"):
        model = zoo_model(name, **MOTION).eval()
        still = torch.rand(1, 3, 64, 64)
        unknown, changed = (torch.cat([still, torch.full((1, 2, 64, 64), x / 255)], 1) for x in (UNKNOWN, 255))
        first = [model.backbone.stem(x) for x in (unknown, changed)]
        assert not first[0].allclose(first[1])
        torch.testing.assert_close(model.extract_feat(still), model.extract_feat(unknown))


def test_weights_pass_to_and_from_a_model_without_motion(data, moving):
    options = {"optim_wrapper.optimizer.lr": 0}
    still = quick_run(data, options=options, weights=moving)
    again = quick_run(data, "kestrel_n", options | MOTION, weights=still.work_dir)
    a, b, c = (
        read_checkpoint(run)["state_dict"]["backbone.stem.conv.weight"]
        for run in (moving, still.work_dir, again.work_dir)
    )
    assert a.shape[1] == 5 and a[:, :3].allclose(b) and c[:, :3].allclose(b) and not c[:, 3:].any()


def test_a_model_without_motion_starts_as_its_weights_saw_a_still():
    moving = unsettle(zoo_model("kestrel_n", **MOTION)).eval()
    torch.save(moving.state_dict(), "moving.pth")
    transfer(still := zoo_model("kestrel_n").eval(), ["drone"], "moving.pth")
    image = torch.rand(1, 3, 32, 32)
    expected = moving.backbone.stem(torch.cat([image, torch.full((1, 2, 32, 32), UNKNOWN / 255)], 1))
    torch.testing.assert_close(still.backbone.stem(image)[:, :, 1:, 1:], expected[:, :, 1:, 1:])
