import copy

import pytest
import torch
import torch.nn.functional as F
from helpers import unsettle, zoo_model

from mmuav.models.detector import fold
from mmuav.models.layers import CBAM, CSA, RVB, ResCBAM, WeightedSum


@pytest.mark.parametrize("name", ["rsb_yolov11", "rescbam_yolov11", "kestrel_n"])
@torch.no_grad()
def test_folding_keeps_outputs_twice_and_after_reloading(name):
    model, images = unsettle(zoo_model(name)).eval(), torch.rand(2, 3, 64, 96)
    expected, folded = model(images), fold(copy.deepcopy(model))
    assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in folded.modules())
    reloaded = fold(zoo_model(name))
    reloaded.load_state_dict(folded.state_dict())
    for variant in (folded, fold(copy.deepcopy(folded)), reloaded):
        torch.testing.assert_close(variant(images), expected, atol=1e-4, rtol=0)


@torch.no_grad()
def test_rvb_is_three_branches_and_folds_to_one():
    unit, x = unsettle(RVB(8)).eval(), torch.randn(2, 8, 5, 7)
    mixer = unit.token_mixer
    tokens = mixer.bn(mixer.spatial(x) + mixer.pointwise(x) + x)
    expected = tokens + unit.project(unit.expand(tokens))
    torch.testing.assert_close(unit(x), expected)
    torch.testing.assert_close(fold(unit)(x), expected, atol=1e-4, rtol=0)
    assert mixer.pointwise is None


@pytest.mark.parametrize(("block", "gain"), [(ResCBAM, 1.25), (CSA, 1.25), (CBAM, 0.25)])
def test_attention_with_zero_weights_has_maps_of_a_half(block, gain):
    module, x = block(32), torch.randn(2, 32, 6, 6)
    for weight in module.parameters():
        weight.data.zero_()
    torch.testing.assert_close(module(x), gain * x)


def test_weighted_sum_ignores_a_negative_weight():
    fuse = WeightedSum(3)
    fuse.shares.data = torch.tensor([1.0, 3.0, -2.0])
    assert fuse(*torch.tensor([4.0, 8.0, 100.0])).item() == pytest.approx(28 / 4.0001)


@pytest.mark.parametrize("name", ["rsb_yolov11", "kestrel_n"])
@torch.no_grad()
def test_boxes_at_candidates_equal_the_dense_branch(name):
    model = fold(unsettle(zoo_model(name)))
    head, level = model.bbox_head, model.extract_feat(torch.rand(2, 3, 96, 128))[0]
    width, cells = level.shape[3], level[0, 0].numel()
    chosen = torch.tensor([0, width - 1, width, width + 1, cells - 1, cells, cells + 3 * width + 4, 2 * cells - 1])
    if name == "kestrel_n":
        first = head.box_branches[0][0]
        kernel = first.weight.unflatten(1, (3, 3, -1)).permute(0, 3, 1, 2)
        dense = head.box_branches[0][1:](F.conv2d(level, kernel, first.bias, padding=1).permute(0, 2, 3, 1))
    else:
        dense = head.box_branches[0](level).permute(0, 2, 3, 1)
    torch.testing.assert_close(head.regress(0, level, chosen), dense.flatten(0, 2)[chosen], atol=1e-5, rtol=0)
