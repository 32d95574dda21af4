from pathlib import Path

import pytest
import torch
from helpers import random_checkpoint, sky

import mmuav
from mmuav.models.layers import selective_scan as module
from mmuav.models.layers.mamba import CrossScan


def plain_loop(steps, inputs, writes, reads, rates):
    state, outputs = 0, []
    for step, value, write, read in zip(*(x.unbind(2) for x in (steps, inputs, writes, reads))):
        state = (step[:, :, None] * rates).exp() * state + write[..., None] * (step * value)[:, :, None]
        outputs.append((read[..., None] * state).sum(2))
    return torch.stack(outputs, 2)


@pytest.mark.parametrize("states", [1, 2**30])
@pytest.mark.parametrize(("length", "longest_step"), [(1, 1), (16, 1), (17, 0.01), (150, 0.01), (83, 500)])
def test_values_and_gradients_are_those_of_a_plain_loop(length, longest_step, states, monkeypatch):
    monkeypatch.setitem(module._STATES_AT_ONCE, "cpu", states)
    tokens = [torch.rand(2, 3, length, 5) * longest_step, *(torch.randn(2, 3, length, n) for n in (5, 4, 4))]
    leaves = [x.double().requires_grad_() for x in (*tokens, -torch.rand(3, 4, 5))]
    ours, expected = module.selective_scan(*leaves), plain_loop(*leaves)
    torch.testing.assert_close(ours, expected)
    incoming = torch.randn_like(ours)
    gradients = (torch.autograd.grad(x, leaves, incoming, materialize_grads=True) for x in (ours, expected))
    torch.testing.assert_close(*gradients)


def test_the_four_directions_reach_every_cell_and_turn_with_the_map():
    scan, x = CrossScan(4, 1), torch.randn(1, 4, 3, 5, requires_grad=True)
    with torch.no_grad():
        for weight in scan.parameters():
            weight.view(4, -1)[1:] = weight.view(4, -1)[0]
    torch.testing.assert_close(scan(x.transpose(2, 3)), scan(x).transpose(2, 3))
    torch.testing.assert_close(scan(x.flip(2, 3)), scan(x).flip(2, 3))
    scan(x)[0, :, 1, 2].sum().backward()
    assert x.grad.abs().sum(1).min() > 0


def test_an_export_holds_the_scan_at_any_size():
    small = {"model.backbone.widths": [4, 4, 8], "model.backbone.depths": [1, 0], "model.backbone.out_indices": [0, 1]}
    small["model.neck"] = dict(_delete_=True, type="mmuav.KestrelNeck", out_channels=[8])
    checkpoint, image = random_checkpoint("mamba_yolo_t", Path("model.pth"), **small), sky(96, 64)
    expected = mmuav.Detector(checkpoint, 0.0, size=0)(image).scores[:9]
    exported = mmuav.export(checkpoint, "model.onnx")
    for backend in ("onnxruntime", "openvino"):
        found = mmuav.Detector(exported, 0.0, size=0, backend=backend)(image)
        assert found.scores[:9] == pytest.approx(expected, rel=1e-3)
