"""Replaying the fixed-shape part of a training step as CUDA graphs, since a small model's step is mostly launches.

`torch.cuda.make_graphed_callables` would not do. It hands out its own buffers as gradients, which breaks accumulation,
and its capture fails if the loader pins memory meanwhile, or if the model is wrapped for several processes already.
"""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from mmuav.models.detector import Maps, UAVDetector
from mmuav.models.heads.point_head import PointHead

_WARM_UPS = 2  # in which libraries choose their kernels


@functools.cache
def _side_stream() -> torch.cuda.Stream:
    """One for all, since a backward pass runs on its forward pass's."""
    return torch.cuda.Stream()


def record(work: Callable[[], Maps]) -> tuple[Callable[[], None], Maps]:
    """A call that does `work` again on the same memory, and the tensors in which its results then are."""
    graph, stream = torch.cuda.CUDAGraph(), _side_stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(_WARM_UPS):
            work()
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        results = work()
    graph.replay()
    return graph.replay, results


class _Recording:
    """`function`'s forward and backward passes. `gradients` go by place among its inputs and then its parameters."""

    def __init__(self, function: nn.Module, inputs: Maps) -> None:
        # New leaves on the same memory, whose nodes in autograd belong to the recording's stream.
        weights = {name: x.detach().requires_grad_(x.requires_grad) for name, x in function.named_parameters()}
        self.inputs = [x.detach().clone().requires_grad_(x.requires_grad) for x in inputs]
        statistics = {buffer: buffer.clone() for buffer in function.buffers()}
        device = inputs[0].device.type
        with torch.autocast(device, enabled=torch.is_autocast_enabled(device), cache_enabled=False):
            self.forward, self.outputs = record(lambda: torch.func.functional_call(function, weights, (*self.inputs,)))
        self.upstream = {index: torch.zeros_like(x) for index, x in enumerate(self.outputs) if x.requires_grad}
        leaves = {index: x for index, x in enumerate([*self.inputs, *weights.values()]) if x.requires_grad}
        self.gradients: dict[int, Tensor] = {}
        if self.upstream:
            ends = [self.outputs[index] for index in self.upstream]
            arguments = ends, [*leaves.values()], [*self.upstream.values()]
            with torch.autocast(device, enabled=False):
                self.backward, found = record(lambda: torch.autograd.grad(*arguments, True, allow_unused=True))
            self.gradients = {index: gradient for index, gradient in zip(leaves, found) if gradient is not None}
        self.used = [index for index in self.gradients if index >= len(inputs)]
        everything = [*inputs, *function.parameters()]
        self.weights = [everything[index] for index in self.used]
        for buffer, before in statistics.items():
            buffer.copy_(before)


class _Replay(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, recording: _Recording, *tensors: Tensor) -> tuple[Tensor, ...]:
        context.recording = recording
        for own, given in zip(recording.inputs, tensors):
            own.copy_(given)
        recording.forward()
        outputs = tuple(x.detach() for x in recording.outputs)
        context.mark_non_differentiable(*(x for index, x in enumerate(outputs) if index not in recording.upstream))
        return outputs

    @staticmethod
    def backward(context: Any, *given: Tensor) -> tuple[Tensor | None, ...]:
        recording = context.recording
        for index, own in recording.upstream.items():
            own.copy_(given[index])
        recording.backward()
        to_inputs = [recording.gradients.get(index) for index in range(len(recording.inputs))]
        # Copies, since a weight keeps what it is given and the next replay overwrites these.
        to_weights = [recording.gradients[index] for index in recording.used]
        return None, *to_inputs, *(torch._foreach_mul(to_weights, 1.0) if to_weights else ())


class _Method(nn.Module):
    """A method of `owner` that takes one map or a list of them, as a module that takes each as an argument."""

    def __init__(self, owner: nn.Module, name: str, takes_list: bool) -> None:
        super().__init__()
        self.owner = owner
        self.method = getattr(owner, name)
        self.takes_list = takes_list

    def forward(self, *maps: Tensor) -> Maps:
        return self.method(maps) if self.takes_list else self.method(*maps)


class _Graphed:
    """Stands in for a method. Other shapes than the first run as usual. Freezing a layer makes a new recording."""

    def __init__(self, owner: nn.Module, name: str) -> None:
        self.owner = owner
        self.name = name
        self._method = _Method(owner, name, takes_list=isinstance(owner, PointHead))
        self._modules = list(owner.modules())
        self._weights = list(owner.parameters())
        self._shapes: list | None = None
        self._frozen: list | None = None

    def __call__(self, given: Any) -> Maps:
        maps = given if self._method.takes_list else [given]
        shapes = [x.shape for x in maps]
        self._shapes = self._shapes or shapes
        if shapes != self._shapes:
            return self._method(*maps)
        frozen = [not x.training for x in self._modules] + [not x.requires_grad for x in (*maps, *self._weights)]
        if frozen != self._frozen:
            self._frozen = frozen
            self._recording = _Recording(self._method, maps)
        return _Replay.apply(self._recording, *maps, *self._recording.weights)


class CudaGraphs:
    """For the backbone, the neck and the dense part of the head. Their Python runs only while they are recorded."""

    def __init__(self, model: nn.Module) -> None:
        self._parts = []
        if isinstance(model, UAVDetector) and not any(isinstance(x, nn.SyncBatchNorm) for x in model.modules()):
            heads = [_Graphed(part, "dense") for part in model.modules() if isinstance(part, PointHead)]
            self._parts = [_Graphed(model, "extract_feat"), *heads]

    @contextmanager
    def replaying(self) -> Iterator[None]:
        """Around one step. Outside it the model is plain, and may be copied or validated."""
        for part in self._parts:
            vars(part.owner)[part.name] = part
        try:
            yield
        finally:
            for part in self._parts:
                del vars(part.owner)[part.name]
