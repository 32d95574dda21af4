import copy

import pytest
import torch
from helpers import unsettle

from mmuav.engine.arena import Arena
from mmuav.engine.cpu_training import speed_up
from mmuav.models.layers import CSA, Conv


@pytest.mark.parametrize(
    "make",
    [
        lambda: Conv(32, 64, 3),
        lambda: Conv(32, 256, 3, 2),
        lambda: Conv(32, 64, act=torch.nn.GELU),
        lambda: Conv(32, 32, 3, groups=32, act=None),
        lambda: CSA(32),
    ],
)
def test_the_arithmetic_is_unchanged(make):
    plain, results = unsettle(make()).to(memory_format=torch.channels_last), []
    x = torch.randn(9, 32, 67, 70).contiguous(memory_format=torch.channels_last)
    for module in (speed_up(copy.deepcopy(plain)), plain):
        torch.manual_seed(1)
        output = module(source := x.clone().requires_grad_())
        output.backward(torch.randn(output.shape))
        results.append([output, source.grad, *(weight.grad for weight in module.parameters()), *module.buffers()])
    for fast, expected in zip(*results, strict=True):
        assert (fast - expected).abs().max() <= 1e-4 * expected.abs().max()


def test_the_arena_reuses_a_place_only_when_every_view_is_gone():
    arena = Arena()
    first = arena.empty(2, 3, 4, 5)
    address, view = first.data_ptr(), first[1]
    del first
    assert arena.empty(2, 3, 4, 5).data_ptr() != address
    del view
    assert arena.empty(1, 3, 4, 5).data_ptr() == address
