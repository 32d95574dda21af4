import json

import numpy as np
import pytest
import torch
from helpers import mmuav, put, sky, zoo_model

from mmuav import Detector
from mmuav.data.records import IGNORED
from mmuav.models.upstream_preprocessor import UpstreamPreprocessor
from mmuav.structures.detections import Detections, iou_thr_for_views, merge

SMALL = ["framing.size=96", "train_dataloader.batch_size=4", "train_cfg.val_interval=9"]


def test_an_upstream_model_gets_samples_and_never_sees_an_ignored_region():
    table = torch.tensor([[1, 1, 4, 4, 12, 12], [1, IGNORED, 8, 0, 20, 10.0]])
    data = dict(inputs=torch.zeros(2, 3, 32, 32, dtype=torch.uint8), data_samples=dict(bboxes_labels=table))
    images, (empty, sample) = UpstreamPreprocessor(40, mean=(14, 14, 14), std=(2, 2, 2))(data, True).values()
    assert len(empty.gt_instances) == 0 and sample.batch_input_shape == (40, 40)
    assert (sample.gt_instances.bboxes.tolist(), sample.gt_instances.labels.tolist()) == ([[4, 4, 12, 12]], [1])
    expected = torch.full((2, 3, 32, 32), -7.0)
    expected[1, :, :10, 8:20] = 50
    expected[1, :, 4:12, 4:12] = -7
    torch.testing.assert_close(images[:, :, :32, :32], expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["yolov8n", "ssd_mobilenetv2"])
def test_a_baseline_trains_and_gives_upstreams_own_boxes(data, name):
    from mmdet.apis import DetInferencer

    mmuav("train", name, "--data", data, "--work-dir", "run", "--steps", 2, "--cfg-options", *SMALL)
    mmuav("test", "run", "--data", data, "--out", "test")
    with open("test/metrics.json") as metrics:
        assert json.load(metrics)["boxes"] == 7
    image = put(sky(192, 128), [60, 40, 90, 70])
    expected = DetInferencer("run/config.py", "run/best.pth", device="cpu", show_progress=False)(image)["predictions"][
        0
    ]
    found = Detector("run", 0.0)(image)
    assert found.scores[:5] == pytest.approx(expected["scores"][:5], abs=1e-4)
    assert np.abs(np.array(expected["bboxes"]).clip(0, [192, 128] * 2) - found.boxes[0]).max(1).min() < 0.05


def test_yolov10_teaches_its_features_only_through_the_guide():
    model = zoo_model("yolov10n").train()
    losses = model(torch.rand(2, 3, 64, 64), dict(bboxes_labels=torch.tensor([[0, 0, 10, 10, 40, 50.0]])), "loss")
    sum(loss for name, loss in losses.items() if "guide" not in name).backward()
    taught = {name.split(".")[1] for name, weight in model.named_parameters() if weight.grad is not None}
    assert taught == {"class_branches", "box_branches"}
    assert (model.bbox_head.assigner.topk, model.bbox_head.guide.assigner.topk) == (1, 10)


def test_without_nms_equal_boxes_stay_except_between_views():
    twins = Detections(np.array([[0, 0, 9, 9]] * 2, np.float32), np.array([0.5, 0.9], np.float32), np.zeros(2, int))
    assert merge(twins, 1.0).scores.tolist() == pytest.approx([0.9, 0.5])
    assert len(merge(twins, iou_thr_for_views(1.0))) == 1
