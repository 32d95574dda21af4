import functools

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from mmuav.engine.optim.muon import Muon


class EmulatedTF32(TorchDispatchMode):
    """Rounds the factors of each matrix product to 10 bits of mantissa whenever a GPU would."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.overloadpacket.__name__.endswith("mm") and torch.backends.cuda.matmul.fp32_precision == "tf32":
            args = [*args[:-2], *(((x.view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32) for x in args[-2:])]
        return operator(*args, **(kwargs or {}))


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


def test_muon_takes_the_same_step_under_tf32(request):
    gradient = torch.randn(64, 3) @ torch.randn(3, 576) + 1e-3 * torch.randn(64, 576)  # a few directions dominate

    def step():
        weight = torch.zeros(64, 576, requires_grad=True)
        weight.grad = gradient.clone()
        Muon([weight], lr=1).step()
        return weight.detach(), gradient @ gradient.T

    expected, exact_product = step()
    matmul = torch.backends.cuda.matmul
    request.addfinalizer(functools.partial(setattr, matmul, "fp32_precision", matmul.fp32_precision))
    matmul.fp32_precision = "tf32"
    with EmulatedTF32():
        found, later_product = step()
    assert torch.equal(found, expected)
    assert not torch.equal(later_product, exact_product)  # the rest of the program keeps TF32
