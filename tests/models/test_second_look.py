import numpy as np
import onnx
import pytest
import torch
from helpers import put, sky
from tensorrt_rules import assert_tensorrt_can_read

import mmuav
from mmuav.checkpoints.format import restore_model
from mmuav.models.samples import GroundTruth
from mmuav.models.second_look import SecondLook

BACKBONE = dict(type="mmuav.KestrelBackbone", widths=[8, 8, 8, 8], depths=[0, 0, 0])


def test_a_chip_is_centred_on_its_box_and_scaled_to_it():
    images = torch.zeros(2, 3, 96, 160)
    images[1, :, 40:56, 100:116] = 1  # 16 px, so its window is 48
    chips = SecondLook(1, BACKBONE, chip=49).chips(images, torch.tensor([[[100.0, 40, 116, 56]]] * 2))
    assert not chips[0].any()
    inside = (chips[1, 0] > chips[1, 0].min() + 0.75).nonzero()
    assert (inside.amin(0).tolist(), inside.amax(0).tolist()) == ([17, 17], [31, 31])


def test_scores_are_joined_for_taught_classes_only_and_repeats_go():
    look = SecondLook(2, BACKBONE, limit=5).eval()
    look.taught[0] = 1
    torch.nn.init.zeros_(look.classify.weight)  # so that it says 0.5
    boxes = torch.tensor(
        [[0.0, 0, 9, 9], [0, 0, 9, 10], [0, 0, 9, 9], [20, 20, 29, 29], [40, 40, 49, 49], [60, 0, 69, 9]]
    )
    scores, labels = torch.tensor([0.7, 0.8, 0.6, 0.08, 0.05, 0.01]), torch.tensor([0, 0, 1, 0, 0, 0])
    rescored = look.rescore(torch.rand(1, 3, 64, 96), boxes, scores, labels)[1]
    assert rescored.tolist() == pytest.approx([0, 0, 0.4**0.5, 0.6, 0.2, 0.05, 0.01])
    assert (look.first_threshold(0.5), look.first_threshold(0.1), look.first_threshold(0.001)) == (0.25, 0.03, 0.001)


def test_it_learns_what_the_first_stage_confuses_and_not_from_ignored_regions():
    box = torch.tensor([20.0, 20, 36, 36])
    images = np.stack([put(sky(64, 64, seed), box, seed % 2) for seed in range(8)])
    images, best = torch.from_numpy(images).permute(0, 3, 1, 2) / 255, (box.expand(8, 4), torch.ones(8))
    truth, ignored = (
        GroundTruth(torch.tensor(x), torch.tensor(x) * 0, box.expand(len(x), 4)) for x in ([0, 2], [4, 6])
    )
    look = SecondLook(2, BACKBONE, share=1.0)
    optimizer = torch.optim.Adam(look.parameters(), 0.01)
    for _ in range(40):
        optimizer.zero_grad()
        look.loss(images, best, truth, ignored).backward()
        optimizer.step()
    assert (look(images, best[0][:, None])[:, 0] > 0).tolist() == [True, False] * 4
    assert look.taught.tolist() == [1, 0]


@pytest.mark.parametrize("format", ["tensorrt", "openvino"])
def test_it_trains_and_exports_with_its_detector(data, trained, once, format):
    def train(path):
        options = {"model.second_look": dict(type="mmuav.SecondLook", backbone=BACKBONE), "framing.max_zoom": 1}
        mmuav.train("kestrel_n", data, work_dir=path, weights=trained, steps=10, options=options)

    run, image = once("second_look", train), put(sky(160, 128), [60, 40, 80, 56])
    model, _ = restore_model(run)
    assert model.second_look.taught.min() > 0.5
    expected, out = mmuav.Detector(run, 0.1)(image), "model.onnx" if format == "tensorrt" else "model"
    exported = mmuav.Detector(mmuav.export(run, out, format=format), 0.1)
    assert len(expected) and exported(image).scores == pytest.approx(expected.scores, abs=2e-3)
    exported.score_thr = 0.99
    assert not len(exported(sky(160, 128)))
    if format == "tensorrt":
        assert_tensorrt_can_read(onnx.load(out))
