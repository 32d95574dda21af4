import copy

import pytest
import torch
from helpers import unsettle

from mmuav.engine.arena import Arena
from mmuav.engine.cpu_training import speed_up
from mmuav.engine.optim.muon import Muon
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


def test_muon_steps_along_each_gradients_singular_vectors_by_about_as_much():
    torch.manual_seed(0)
    shapes = [(16, 90), (90, 16), (16, 4, 3, 3), (64, 16, 1, 1), (24, 8, 3, 3)]
    weights = [torch.zeros(shape, requires_grad=True) for shape in shapes]
    gradients = [torch.randn(shape) * 10.0**power for power, shape in enumerate(shapes, -3)]
    for weight, gradient in zip(weights, gradients):
        weight.grad = gradient.clone()
    Muon(weights, lr=5).step()
    for weight, gradient in zip(weights, gradients):
        left, _, right = torch.linalg.svd(gradient.flatten(1), full_matrices=False)
        step = -left.T @ weight.flatten(1) @ right.T / max(weight.flatten(1).shape) ** 0.5
        assert 0.6 < step.diag().min() < step.diag().max() < 1.25 and (step - step.diag().diag()).abs().max() < 1e-2


def test_the_arena_reuses_a_place_only_when_every_view_is_gone():
    arena = Arena()
    first = arena.empty(2, 3, 4, 5)
    address, view = first.data_ptr(), first[1]
    del first
    assert arena.empty(2, 3, 4, 5).data_ptr() != address
    del view
    assert arena.empty(1, 3, 4, 5).data_ptr() == address
