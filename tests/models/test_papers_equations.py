"""The papers' blocks against their equations, worked in plain numpy. A parameter count would not show a wrong wire."""

import numpy as np
import pytest
import torch
from helpers import unsettle
from scipy.signal import correlate
from scipy.special import erf, expit

from mmuav.models.layers import CSA, ResCBAM
from mmuav.models.necks import SBiFPN


def weights_of(module):
    return {name: weight.detach().double().numpy() for name, weight in module.named_parameters()}


def spatial(maps, kernel):
    return correlate(np.pad(maps, [(0, 0), (3, 3), (3, 3)]), kernel[0], "valid")


@torch.no_grad()
def test_rescbam_is_equation_7():
    block, x = ResCBAM(32), 3 * torch.randn(1, 32, 9, 11)
    w, f = weights_of(block), x[0].double().numpy()

    def mlp(vector):
        return w["mlp.2.weight"] @ np.maximum(w["mlp.0.weight"] @ vector, 0)

    channel_map = expit(mlp(f.mean((1, 2))) + mlp(f.max((1, 2))))[:, None, None]
    spatial_map = expit(spatial(np.stack([f.mean(0), f.max(0)]), w["spatial.weight"]))
    assert block(x)[0].numpy() == pytest.approx(f + f * channel_map * spatial_map, abs=1e-4)


@torch.no_grad()
def test_csa_takes_both_maps_from_its_input():
    block, x = CSA(32), 3 * torch.randn(1, 32, 9, 11)
    w, f = weights_of(block), x[0].double().numpy()
    hidden = w["channel.0.weight"] @ f.mean((1, 2)) + w["channel.0.bias"]
    channel_map = expit(w["channel.2.weight"] @ (hidden * (1 + erf(hidden / 2**0.5)) / 2) + w["channel.2.bias"])
    spatial_map = expit(spatial(f, w["spatial.weight"]) + w["spatial.bias"])
    assert block(x)[0].numpy() == pytest.approx(f + f * channel_map[:, None, None] * spatial_map, abs=1e-4)


@torch.no_grad()
def test_sbifpn_goes_down_to_p2_and_up_again_with_its_skips():
    neck = unsettle(SBiFPN([8, 16, 24, 32], out_channels=[8, 16, 24, 32], width=16)).eval()
    for node in (*neck.descend, *neck.ascend):
        node.fuse.shares.uniform_(0.2, 2)
    levels = [torch.randn(1, 8 * (index + 1), 32 >> index, 32 >> index) for index in range(4)]

    def join(node, *inputs):
        shares = node.fuse.shares
        return node.block(sum(share * x for share, x in zip(shares, inputs, strict=True)) / (shares.sum() + 1e-4))

    def up(x):
        return x.repeat_interleave(2, 2).repeat_interleave(2, 3)

    c2, c3, c4, c5 = (lateral(level) for lateral, level in zip(neck.lateral, levels))
    down4 = join(neck.descend[2], up(c5), c4)
    down3 = join(neck.descend[1], up(down4), c3)
    p2 = join(neck.descend[0], up(down3), c2)
    p3 = join(neck.ascend[0], neck.reduce[0](p2), c3, down3)
    p4 = join(neck.ascend[1], neck.reduce[1](p3), c4, down4)
    p5 = join(neck.ascend[2], neck.reduce[2](p4), c5)
    torch.testing.assert_close(neck(levels), (p2, p3, p4, p5))
