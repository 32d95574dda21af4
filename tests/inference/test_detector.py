import json
import os
import signal
import time

import av
import cv2
import numpy as np
import pytest
from helpers import lines, mmuav, put, refusal, sky, start, write, write_video

from mmuav import Detector
from mmuav.errors import UserError
from mmuav.inference.tiling import detect_in_tiles
from mmuav.structures.boxes import iou
from mmuav.structures.detections import Detections, merge
from mmuav.zoo import ASSETS

BOX = [100, 60, 120, 76]


@pytest.mark.parametrize("side", [5, 20, 70, 150, 400, 700])
def test_sizes_from_a_few_pixels_to_most_of_the_frame(exported, side):
    box = np.array([150, 100, 150 + side, 100 + side])
    found = Detector(exported)(put(sky(1024, 896), box))
    assert iou(found.boxes, box).max() > 0.5


def test_arrays_of_every_kind(exported):
    detector, grey = Detector(exported), put(sky(200, 150), BOX)[:, :, 0]
    expected = detector(np.dstack([grey] * 3))
    assert expected.labels.tolist() == [0] and expected.boxes.dtype == np.float32
    for variant in (
        grey,
        grey / 255,
        grey.astype(np.uint16) << 8,
        np.dstack([grey] * 4),
        np.dstack([grey] * 3)[:, :, ::-1],
    ):
        assert np.array_equal(detector(variant).boxes, expected.boxes)
    assert detector(sky(1, 1)).boxes.shape == (0, 4)
    for wrong in (grey > 0, np.zeros((3, 50, 50), np.uint8), np.zeros((0, 0, 3), np.uint8), None):
        with pytest.raises(UserError, match="BGR"):
            detector(wrong)


def test_a_cap_is_never_outgrown_unnoticed(exported):
    frame = sky(200, 100)
    for x in range(10, 190, 40):
        put(frame, [x, 40, x + 14, 54])
    with pytest.warns(UserWarning, match="cap"):
        assert Detector(exported, max_detections=3)(frame).truncated
    assert len(found := Detector(exported)(frame)) == 5 and not found.truncated


def blobs(image):
    """A perfect detector of dark and light rectangles, which reports whatever part of one it is shown."""
    boxes = []
    for mask in (image[:, :, 0] < 60, image[:, :, 0] > 220):
        filled = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        boxes += [[x, y, x + w, y + h] for x, y, w, h in map(cv2.boundingRect, filled)]
    return Detections(np.float32(boxes).reshape(-1, 4), np.ones(len(boxes), np.float32), np.zeros(len(boxes), int))


@pytest.mark.parametrize("seed", range(40))
def test_one_object_anywhere_is_one_box(seed):
    rng = np.random.default_rng(seed)
    side = int(np.exp(rng.uniform(np.log(4), np.log(400))))
    corner = np.clip(rng.choice([0, 186, 256, 372, 442], 2) - rng.integers(side + 1), 0, [1000 - side, 700 - side])
    box = np.r_[corner, corner + side]
    found = merge(detect_in_tiles(put(sky(1000, 700), box), 256, blobs), 0.5)
    assert len(found) == 1 and iou(found.boxes[0], box) > 0.7


def test_a_small_object_before_a_large_one_is_two_boxes():
    frame = put(put(sky(1000, 700), [100, 100, 600, 500]), [250, 250, 260, 260], 1)
    assert len(merge(detect_in_tiles(frame, 256, blobs), 0.5)) == 2


def test_a_frame_too_large_is_tiled(exported):
    box = [1275, 1100, 1285, 1110]
    found = Detector(exported, size=0)(put(sky(3000, 1700), box))
    assert len(found) == 1 and found.boxes[0] == pytest.approx(box, abs=2)


def test_a_folder_with_equal_names_and_a_bad_file(exported, tmp_path, capsys):
    image = put(sky(200, 150), BOX)
    inputs = [write(tmp_path / name, image) for name in ("a/x.jpg", "a/deep/x.jpg", "b 鸟/X.png")]
    write(tmp_path / "a/broken.jpg", "no image")
    before = [path.read_bytes() for path in inputs]
    command = ["detect", "a", "b*/*.png", "--model", exported, "--out", "a"]
    assert "1 of 4" in refusal(*command, "--format", "coco", "yolo")
    assert "broken.jpg" in capsys.readouterr().err
    assert "1 of 4" in refusal(*command)  # the first run's pictures are not taken for input
    results = lines(tmp_path / "a/detections.jsonl")
    assert len(results) == len(os.listdir("a/drawn")) == len(json.loads((tmp_path / "a/results.json").read_text())) == 3
    expected = dict(label="drone", score=pytest.approx(0.7, abs=0.3), box=pytest.approx(BOX, abs=2), track_id=None)
    assert results[1] == dict(source="a/x.jpg", frame=0, width=200, height=150, detections=[expected])
    assert np.loadtxt("a/yolo/x.txt") == pytest.approx([0, 0.55, 68 / 150, 0.1, 16 / 150], abs=0.02)
    assert before == [path.read_bytes() for path in inputs]
    assert "absent.jpg" in refusal("detect", "absent.jpg")


def frames_in(path):
    with av.open(str(path)) as container:
        assert container.streams.video[0].cctx.codec.name == "h264"
        return sum(1 for _ in container.decode(video=0))


def test_a_video_gives_one_alert_for_one_fast_drone(exported, tmp_path):
    frames = [put(sky(640, 128), [20 + 15 * n, 60, 30 + 15 * n, 70]) for n in range(30)]
    mmuav("detect", write_video(tmp_path / "clip.mp4", frames), "--model", exported, "--track", "--out", "out")
    results, [alert], [event] = (lines(tmp_path / f"out/{name}.jsonl") for name in ("detections", "alerts", "tracks"))
    assert [result["frame"] for result in results] == list(range(30)) and frames_in("out/drawn/clip.mp4") == 30
    assert {d["track_id"] for result in results for d in result["detections"]} == {alert["track_id"]}
    assert (event["label"], event["first_frame"], event["last_frame"]) == ("drone", 0, 29) and 0 < alert["frame"] < 10
    assert cv2.imread(f"out/{event['crop']}")[64, 64].max() < 60


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_ctrl_c_or_a_kill_leaves_valid_files(exported, tmp_path, number):
    clip = write_video(tmp_path / "clip.mp4", [put(sky(160, 96), BOX)] * 2000, preset="ultrafast")
    process = start("detect", clip, "--model", exported, "--track", "--format", "coco", "--out", ".")
    results = tmp_path / "detections.jsonl"
    while process.poll() is None and not (results.exists() and results.read_text().count("\n") > 120):
        time.sleep(0.005)
    process.send_signal(number)
    assert "Traceback" not in process.communicate(timeout=30)[0]
    written, drawn = len(lines(results)), frames_in("drawn/clip.mp4")
    boxes = len(json.loads((tmp_path / "results.json").read_text()))
    assert len(lines(tmp_path / "alerts.jsonl")) == 1 and written < 2000
    if number == signal.SIGINT:
        assert process.returncode == 130 and written == drawn == boxes and len(lines(tmp_path / "tracks.jsonl")) == 1
    else:
        assert boxes >= written - 1 and drawn >= written - 30


def test_the_bundled_model_finds_the_drone_in_the_bundled_clip(tmp_path):
    mmuav("detect", ASSETS / "sample_clip.mp4", "--track", "--no-draw")
    assert max(lines(tmp_path / "detections/tracks.jsonl"), key=lambda event: event["frames"])["label"] == "drone"
    image = sorted((ASSETS / "sample/images/val").glob("V_DRONE_044*"))[0]
    assert Detector(ASSETS / "kestrel_n_sky.pth")(image).boxes[0] == pytest.approx(Detector()(image).boxes[0], abs=3)


@pytest.mark.parametrize("backend", ["onnxruntime", "torch"])
def test_the_bundled_model_takes_a_still_for_a_scene_at_rest(backend):
    detector = Detector("kestrel_n_sky", 0.05, size=0, backend=backend)
    image = cv2.imread(str(sorted((ASSETS / "sample/images/val").glob("V_DRONE_044*"))[0]))
    assert len(still := detector(image)) and np.array_equal(still.scores, detector(image, [image, image]).scores)


@pytest.mark.parametrize(
    "shown",
    [lambda x: x, np.invert, lambda x: x.astype(np.uint16) * 6 + 7000],
    ids=["white-hot", "black-hot", "16-bit"],
)
def test_the_bundled_model_finds_a_moving_speck_in_thermal_clutter(shown):
    scene = cv2.resize(np.random.default_rng(0).integers(40, 190, (40, 40), np.uint8), (256, 256))
    frames = [cv2.circle(scene[:200, n : n + 200].copy(), (60 + 2 * n, 90), 1, 230, cv2.FILLED) for n in range(10)]
    *_, last = Detector().stream(shown(cv2.GaussianBlur(frame, (3, 3), 0.6)) for frame in frames)
    assert last.boxes[0].reshape(2, 2).mean(0) == pytest.approx([78.5, 90.5], abs=3)
