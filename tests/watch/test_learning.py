from pathlib import Path

import numpy as np
import pytest
from helpers import CLASSES, mmuav, put, refusal, sky, write
from watch.rig import write_site

from mmuav.watch.marks import Marks
from mmuav.watch.service import site_detector
from mmuav.watch.site import read_site
from mmuav.watch.store import new_event

CAMERAS = dict(gate="rtsp://me:${NOT_NEEDED}@127.0.0.1:9/1")


def mark(count, verdicts, classes=CLASSES):
    """Alerts on dark rectangles, which the model calls drones, and on light ones, which it calls birds."""
    rng, marks = np.random.default_rng(0), Marks(Path("out"), classes)
    for number in range(count):
        for colour, verdict in verdicts.items():
            corner = rng.integers(20, 200, 2)
            box = [*corner.tolist(), *(corner + rng.integers(14, 24, 2)).tolist()]
            frame = write(Path("frame.jpg"), put(sky(384, 256, number), box, colour))
            marks.put(new_event("alert", "gate", box=box, width=384, height=256), frame, verdict, number)


def test_false_alerts_go_and_drones_stay(trained, capsys):
    mark(6, {0: "drone", 1: None})
    mmuav("learn", write_site(CAMERAS, model=str(trained), score_thr=0.3), "--out", "learnt", "--steps", 60)
    printed = capsys.readouterr().out
    assert "Held out of marks: 4 images with 2 objects" in printed
    assert "false alerts: 2 before, 0 after" in printed and "misses: 0 before, 0 after" in printed
    detector = site_detector(read_site(write_site(dict(gate="0"), model="learnt/model.onnx", score_thr=0.3)))
    found = detector(put(put(sky(384, 256, 99), [50, 50, 68, 66]), [250, 150, 268, 166], 1))
    assert np.allclose(found.boxes, [[50, 50, 68, 66]], atol=4)


def test_one_false_alert_is_enough_to_start(trained, exported, data, capsys, monkeypatch):
    monkeypatch.setattr("mmuav.apis.learning.export", lambda run, out: exported.copy(out))  # the slow part
    mark(1, {1: None})
    mmuav("learn", write_site(CAMERAS, model=str(trained)), "--out", "learnt", "--data", data, "--steps", 1)
    printed = capsys.readouterr().out
    assert "Learnt from marks: 1 images with 0 objects" in printed and f"Held out of {data}" in printed


@pytest.mark.parametrize(
    ("count", "fixture", "message"),
    [(0, "trained", "no marks"), (2, "trained", "with --data"), (2, "exported", "with --weights")],
)
def test_what_cannot_be_learnt_is_refused(count, fixture, message, request):
    mark(count, {1: None})
    site = write_site(CAMERAS, model=str(request.getfixturevalue(fixture)))
    assert message in refusal("learn", site, "--out", "learnt") and not Path("learnt").exists()


def test_the_bundled_model_learns_among_drawn_objects(monkeypatch, capsys):
    monkeypatch.setattr("mmuav.apis.learning._MOST_SCORED", 2)
    monkeypatch.setattr("mmuav.apis.learning._MOST_COPIES", 2)
    mark(1, {1: None}, ["airplane", "bird", "drone", "helicopter"])
    mmuav("learn", write_site(CAMERAS), "--out", "learnt", "--steps", 1)
    assert "DrawnCropDataset" in Path("learnt/config.py").read_text() and "Held out of" in capsys.readouterr().out
    assert site_detector(read_site(write_site(dict(gate="0"), model="learnt/model.onnx"))).motion_gaps == [0.07, 0.2]
