"""RT-DETR, RF-DETR, NanoDet, FBRT-YOLO and Mamba-YOLO."""

import sys

import numpy as np
import pytest
import torch
from helpers import put, refusal, sky, zoo_model
from mmdet.structures import DetDataSample
from torchvision.ops import box_iou

from mmuav.errors import UserError

_NARROW_DETR = {"num_queries": 12, "data_preprocessor.min_side": 0, "options.d_model": 32}
_NARROW_DETR |= {"options.decoder_layers": 2, "options.decoder_ffn_dim": 64}
# Narrowed where the whole model would take minutes.
OVERFITTED = dict(
    nanodet_m={},
    fbrt_yolo_n={},
    mamba_yolo_t={"backbone.widths": [4, 4, 8], "backbone.depths": [1, 1], "backbone.out_indices": [0, 1]},
    rtdetr_l=_NARROW_DETR
    | {
        "backbone_options.hidden_sizes": [16, 32, 32, 32],
        "backbone_options.stem_channels": [3, 8, 16],
        "backbone_options.stage_in_channels": [16, 16, 32, 32],
        "backbone_options.stage_mid_channels": [8] * 4,
        "backbone_options.stage_out_channels": [16, 32, 32, 32],
        "backbone_options.stage_num_blocks": [1] * 4,
        "backbone_options.stage_numb_of_layers": [1] * 4,
        "options.encoder_hidden_dim": 32,
        "options.encoder_ffn_dim": 64,
        "options.decoder_in_channels": [32] * 3,
        "options.num_denoising": 4,
    },
    rfdetr_nano=_NARROW_DETR
    | {
        "backbone_options.hidden_size": 48,
        "backbone_options.num_hidden_layers": 2,
        "backbone_options.out_indices": [1, 2],
        "backbone_options.image_size": 64,
        "options.group_detr": 1,
        "options.decoder_cross_attention_heads": 4,
    },
)


@pytest.mark.parametrize(
    ("name", "classes", "count"),
    [
        ("rtdetr_l", 2, 32_810_442),
        ("rfdetr_nano", 3, 30_150_674),
        ("nanodet_m", 3, 927_629),
        ("fbrt_yolo_n", 2, 854_816),
        ("mamba_yolo_t", 2, 5_985_726),
    ],
)
def test_each_has_its_references_size(name, classes, count):
    assert sum(weight.numel() for weight in zoo_model(name, classes).parameters()) == count


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", OVERFITTED)
def test_each_overfits_a_few_images(name):
    truth = torch.tensor([[0, 0, 8, 10, 30, 28], [1, 1, 30, 24, 54, 56], [2, 0, 36, 6, 56, 30.0]])
    frames = np.stack([put(sky(64, 64, seed), row[2:], int(row[1])) for seed, row in enumerate(truth)])
    frames = torch.from_numpy(frames).permute(0, 3, 1, 2)
    model = zoo_model(name, **{f"model.{key}": value for key, value in OVERFITTED[name].items()})
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 0.5
    optimizer = torch.optim.AdamW(model.parameters(), 2e-3)

    def learnt():
        meta = dict(img_shape=(64, 64), ori_shape=(64, 64), scale_factor=(1.0, 1.0))
        with torch.no_grad():
            results = model.eval().test_step(
                dict(inputs=frames, data_samples=[DetDataSample(metainfo=meta) for _ in truth])
            )
        best = [result.pred_instances[:1] for result in results]
        return all(
            len(x) and x.labels == row[1] and box_iou(x.bboxes, row[None, 2:]) > 0.6 for x, row in zip(best, truth)
        )

    assert not learnt()
    for _ in range(30):
        for _ in range(10):
            batch = model.train().data_preprocessor(dict(inputs=frames, data_samples=dict(bboxes_labels=truth)), True)
            optimizer.zero_grad()
            model.parse_losses(model(**batch, mode="loss"))[0].backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
        if learnt():
            return
    pytest.fail("300 steps did not teach it three boxes")


def test_a_detr_says_what_to_install(data, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert "pip install transformers" in refusal("train", "rtdetr_l", "--data", data)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("options.dropuot", 0.1, "Did you mean dropout"),
        ("options.activation_function", "relu", "only numbers"),
        ("data_preprocessor.square", False, "square"),
    ],
)
def test_a_detr_refuses_what_it_would_not_obey(key, value, message):
    with pytest.raises(UserError, match=message):
        zoo_model("rfdetr_nano", **{f"model.{key}": value})
