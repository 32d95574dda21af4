"""Mamba's selective scan (Gu and Dao, 2023), in plain PyTorch."""

import itertools
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.checkpoint import checkpoint

_CHUNK = 16  # tokens
PLACEHOLDER_DOMAIN = "mmuav"
# Numbers in the states that are live at once. On a CPU they should stay near the cache.
_STATES_AT_ONCE = dict(cpu=2**23, cuda=2**27)


def _later(x: Tensor, shift: int) -> Tensor:
    """Moved `shift` chunks along the third axis, with zeros coming in."""
    return torch.cat([torch.zeros_like(x[:, :, :shift]), x], 2)[:, :, : x.shape[2]]


def _starts(ends: Tensor, durations: Tensor, rates: Tensor) -> Tensor:
    """The state that enters each chunk, from what each alone `ends` with. Spans double, and nothing is divided."""
    for shift in (2**power for power in range((ends.shape[2] - 1).bit_length())):
        ends = ends + (durations * rates).exp() * _later(ends, shift)
        durations = durations + _later(durations, shift)
    return _later(ends, 1)


def _scan(steps: Tensor, inputs: Tensor, writes: Tensor, reads: Tensor, rates: Tensor) -> Tensor:
    """All chunks advance together, twice: from zero to find their ends, then from their true starts."""
    length = steps.shape[2]

    def by_place(x: Tensor) -> tuple[Tensor, ...]:
        x = F.pad(x, (0, 0, 0, -length % _CHUNK))
        return x.reshape(x.shape[0], x.shape[1], -1, _CHUNK, 1, x.shape[3]).unbind(3)

    rates = rates[:, None]
    step_at, input_at, write_at, read_at = map(by_place, (steps, steps * inputs, writes, reads))

    def advance(states: Tensor | float, place: int) -> Tensor:  # [B, K, chunks, N, D]
        return (step_at[place] * rates).exp() * states + write_at[place].transpose(3, 4) * input_at[place]

    states = write_at[0].transpose(3, 4) * input_at[0]
    for place in range(1, _CHUNK):
        states = advance(states, place)
    states, outputs = _starts(states, torch.stack(step_at).sum(0), rates), []
    for place in range(_CHUNK):
        states = advance(states, place)
        outputs.append(read_at[place] @ states)
    return torch.cat(outputs, 3).flatten(2, 3)[:, :, :length]


class _Placeholder(torch.autograd.Function):
    """One node of an export, which `deploy.scan_nodes` fills in. Only the shapes of its results are right."""

    @staticmethod
    def forward(context: Any, state: Tensor, rates: Tensor, steps: Tensor, *tokens: Tensor) -> tuple[Tensor, ...]:
        return state.clone(), rates.clone(), steps.clone()

    @staticmethod
    def symbolic(graph: Any, *inputs: Any) -> tuple:
        outputs = graph.op(f"{PLACEHOLDER_DOMAIN}::Scan", *inputs, outputs=3)
        return tuple(output.setType(like.type()) for output, like in zip(outputs, inputs))


def _traced(steps: Tensor, inputs: Tensor, writes: Tensor, reads: Tensor, rates: Tensor) -> Tensor:
    steps, values, writes, reads = (x.permute(2, 0, 1, 3).unsqueeze(3) for x in (steps, steps * inputs, writes, reads))
    outputs = _Placeholder.apply(0 * steps[0] * rates, rates, steps, values, writes.transpose(3, 4), reads)[2]
    return outputs[:, :, :, 0].permute(1, 2, 0, 3)


def selective_scan(steps: Tensor, inputs: Tensor, writes: Tensor, reads: Tensor, rates: Tensor) -> Tensor:
    """From h = 0, for each token: h = exp(step x rates) x h + step x input x write, and the output is read @ h.

    For B images, K sequences in each and L tokens: `steps` and `inputs` are [B, K, L, D], as is the result. `writes`
    and `reads` are [B, K, L, N], and `rates` [K, N, D] is negative. The states are recomputed in the backward pass.
    """
    tokens = (steps, inputs, writes, reads)
    if torch.jit.is_tracing():
        return _traced(*tokens, rates)
    each = steps[0, 0].numel() * rates.shape[1]
    sequences = max(_STATES_AT_ONCE["cuda" if steps.is_cuda else "cpu"] // each, 1)
    images, directions = max(sequences // len(rates), 1), min(sequences, len(rates))
    parts = [
        checkpoint(_scan, *part, use_reentrant=False, preserve_rng_state=False)
        for group in zip(*(x.split(images) for x in tokens))
        for part in zip(*(x.split(directions, 1) for x in group), rates.split(directions))
    ]
    return torch.cat([torch.cat(row, 1) for row in itertools.batched(parts, -(-len(rates) // directions), strict=True)])
