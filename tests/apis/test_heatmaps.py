from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from helpers import ROOT, mmuav, put, random_checkpoint, refusal, sky, write

from mmuav.apis.heatmaps import HeatMapper
from mmuav.checkpoints.format import read_checkpoint

RELEASED = ROOT / "tests/released/v1"


def peak(heat):
    return np.unravel_index(heat.argmax(), heat.shape)[::-1]


def test_heat_is_on_a_tiny_object_of_the_class_and_an_empty_sky_is_cold(trained):
    scene = put(put(sky(380, 250), [60, 50, 70, 60], 0), [300, 180, 310, 190], 1)
    for name, (x, y) in (("drone", (65, 55)), ("bird", (305, 185))):
        heat = HeatMapper(trained, class_name=name)(scene)
        assert heat.shape == (250, 380) and heat.max() == pytest.approx(1)
        assert peak(heat) == pytest.approx((x, y), abs=8)
        heat[y - 16 : y + 16, x - 16 : x + 16] = 0
        assert heat.max() < 0.5
    assert HeatMapper(trained)(sky(380, 250)).max() < 0.5


def test_heat_from_a_zoom_and_a_shrunken_frame_comes_back_to_its_place(trained):
    mapper = HeatMapper(trained)
    heat = mapper(put(sky(2048, 1024), [1400, 500, 1700, 800]))
    assert len(mapper.model.bbox_head.settings.zooms) > 1 and mapper.detector.framing.size == 1024
    assert (
        peak(heat) == pytest.approx((1550, 650), abs=180)
        and heat[550:750, 1450:1650].mean() > 10 * heat[:, :900].mean()
    )


@pytest.mark.filterwarnings("ignore")
def test_a_foreign_backbone_that_works_in_place(tmp_path):
    backbone = dict(_delete_=True, type="mmdet.ResNet", depth=18, base_channels=8, stem_channels=8, with_cp=True)
    config = f"_base_ = 'mmuav::kestrel/kestrel_n.py'\nmodel = dict(backbone={backbone})"
    model = random_checkpoint(write(tmp_path / "resnet.py", config), tmp_path / "model.pth")
    mapper = HeatMapper(model, score_thr=0)
    assert mapper.layers == ["backbone.layer1", "backbone.layer2"] and mapper(sky(100, 70)).max() == pytest.approx(1)
    # The ReLU after this layer works in place, and clears what is below zero.
    maps = [HeatMapper(model, [name], score_thr=0)(sky(100, 70)) for name in ("backbone.bn1", "backbone.relu")]
    assert not np.allclose(*maps)


def test_the_command_keeps_the_users_files_and_names_what_it_cannot_take(trained, data, tmp_path):
    image = write(tmp_path / "in/a.png", put(sky(380, 250), [160, 150, 170, 160]))
    write(tmp_path / "in/0.png", "no picture")
    mine = write(tmp_path / "out/a_heat.jpg", "mine")
    with pytest.warns(UserWarning, match="is kept"):
        assert "0.png" in refusal("heatmap", trained, "in", "--out", "out")
    blue, _, red = cv2.imread("out/a_heat_2.jpg")[150:160, 160:170].mean((0, 1))
    assert mine.read_text() == "mine" and red > blue + 30
    mmuav("heatmap", RELEASED / "run", image, "--out", "old", "--layer", "neck")
    assert Path("old/a_heat.jpg").exists()

    upstream = read_checkpoint(trained)
    upstream["meta"]["model"] = dict(type="mmdet.RetinaNet")
    torch.save(upstream, "retina.pth")
    for model, more, said in (
        (trained, ["--layer", "stage9"], "backbone.stages.0 (stride 4)"),
        (trained, ["--class", "kite"], "drone, bird"),
        (trained, ["--out", data / "images/val"], "inside a dataset"),
        (RELEASED / "model.onnx", [], "model.onnx is an export"),
        ("retina.pth", [], "mmdet.RetinaNet"),
    ):
        assert said in refusal("heatmap", model, image, "--out", "refused", *more)
    assert not Path("refused").exists()
