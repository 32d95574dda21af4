"""What a step costs on a GPU, and its CUDA graphs, as far as a CPU can show them."""

import copy

import pytest
import torch
from fake_cuda import GPU, FakeCuda
from helpers import zoo_model
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mmuav.engine import cuda_graphs
from mmuav.engine.optim.muon import Muon
from mmuav.engine.optim.wrapper import MixedOptimWrapper
from mmuav.models.deployed import Deployed


def batch(side=64):
    boxes = torch.tensor([[0, 0, 10, 10, 40, 50.0], [1, 0, 20, 30, 26, 35]])
    return dict(
        inputs=torch.randint(256, (2, 3, side, side), dtype=torch.uint8), data_samples=dict(bboxes_labels=boxes)
    )


@pytest.mark.parametrize("name", ["kestrel_n", "rsb_yolov11"])
def test_the_host_waits_only_where_the_data_decides_a_shape(name):
    model, data = zoo_model(name), batch()
    with FakeCuda() as gpu:
        wrapper = MixedOptimWrapper(Muon(model.to(GPU).parameters(), lr=0.01), "fp32", max_norm=10)
        gpu.waits.clear()
        model.train_step(data, wrapper)
        assert gpu.waits.total() <= 8, gpu.waits
        deployed, frames = Deployed(model), data["inputs"][:1].permute(0, 2, 3, 1).to(GPU)
        gpu.waits.clear()
        views = deployed.scan(frames)
        assert not gpu.waits
        assert not len(deployed.candidates(views, 1.0)[0]) and gpu.waits.total() == 2
        gpu.waits.clear()
        assert len(deployed.candidates(views, 0.0)[0])
        assert gpu.waits.total() <= 3 + len(model.bbox_head.strides), gpu.waits


class Tape(TorchDispatchMode):
    """As a CUDA graph does, it repeats operators on the same memory, and no Python."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        assert operator is not torch.ops.aten._local_scalar_dense.default
        results = operator(*args, **(kwargs or {}))
        self.calls.append((operator, args, kwargs or {}, results))
        return results

    @torch.no_grad()
    def replay(self):
        for operator, args, kwargs, results in self.calls:
            with torch.autocast("cpu", enabled=False):
                again = operator(*args, **kwargs)
            for old, new in zip(tree_leaves(results), tree_leaves(again)):
                if old is not None and old.data_ptr() != new.data_ptr():
                    old.data.copy_(new)


@pytest.mark.parametrize(("name", "parts"), [("kestrel_n", 2), ("yolov10n", 3)])
def test_replayed_steps_are_the_plain_ones(monkeypatch, name, parts):
    tapes = []

    def record(work):
        tapes.append(tape := Tape())
        with tape:
            return tape.replay, work()

    monkeypatch.setattr(cuda_graphs, "record", record)
    plain = zoo_model(name)
    graphed = copy.deepcopy(plain)
    graphs = cuda_graphs.CudaGraphs(graphed)
    wrappers = [MixedOptimWrapper(torch.optim.SGD(x.parameters(), 1e-3), "fp32", 2) for x in (plain, graphed)]
    for step, side in enumerate([64, 64, 64, 96, 64, 64]):
        if step == 4:
            assert len(tapes) == 2 * parts
            for model in (plain, graphed):
                model.backbone.eval().requires_grad_(False)
        data = batch(side)
        expected = plain.train_step(data, wrappers[0])
        with graphs.replaying():
            torch.testing.assert_close(graphed.train_step(data, wrappers[1]), expected, rtol=1e-4, atol=1e-5)
        torch.testing.assert_close(graphed.state_dict(), plain.state_dict(), rtol=1e-4, atol=1e-5)
        graphed.load_state_dict(plain.state_dict())  # or rounding would grow from step to step
    assert "extract_feat" not in vars(graphed)
