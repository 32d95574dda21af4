"""Muon (Jordan et al., 2024) for convolutions. torch's own takes only 2-D weights and works in bf16."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from mmuav.registry import OPTIMIZERS

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ROUNDS = 5
_MIN_RANK = 8


@contextmanager
def _full_precision() -> Iterator[None]:
    """A Gram matrix squares the condition number, so the iteration diverges with TF32's or bf16's short mantissa."""
    libraries = torch.backends.cuda.matmul, torch.backends.mkldnn.matmul
    before = [library.fp32_precision for library in libraries]
    for library in libraries:
        library.fp32_precision = "ieee"
    try:
        yield
    finally:
        for library, precision in zip(libraries, before):
            library.fp32_precision = precision


@_full_precision()
def orthogonalise(matrices: Sequence[Tensor]) -> list[Tensor]:
    """For wide matrices with equally many rows: about the same singular vectors, with every singular value near 1.

    The iteration runs on their Gram matrices, which are small and all of one shape, so it is one batch.
    """
    linear, cubic, quintic = _NEWTON_SCHULZ
    gram = torch.stack([matrix @ matrix.T for matrix in matrices])
    identity = torch.eye(gram.shape[1], device=gram.device)
    squared_norm = gram.diagonal(dim1=1, dim2=2).sum(1)[:, None, None] + 1e-24
    gram, whitening = gram / squared_norm, squared_norm.rsqrt()
    for done in range(_ROUNDS):
        factor = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic).add_(identity, alpha=linear)
        whitening = factor @ whitening if done else factor * whitening
        if done < _ROUNDS - 1:
            gram = factor @ gram @ factor
    return [left @ matrix for left, matrix in zip(whitening, matrices)]


def _wide(weight: Tensor) -> Tensor:
    """As a matrix with no more rows than columns: a view, when channels are last in memory."""
    matrix = weight.movedim(1, -1).flatten(1)
    return matrix.T if matrix.shape[0] > matrix.shape[1] else matrix


def _shaped_as(weight: Tensor, wide: Tensor) -> Tensor:
    matrix = wide if len(wide) == len(weight) else wide.T
    return matrix.reshape(weight.movedim(1, -1).shape).movedim(-1, 1)


@OPTIMIZERS.register_module()
class Muon(torch.optim.AdamW):
    """Orthogonalised momentum for kernels and matrices, scaled to AdamW's step size, and AdamW for the rest.

    A group with `orthogonal=False` takes AdamW throughout.
    """

    def __init__(self, params: Iterable, lr: float, weight_decay: float = 0.0, momentum: float = 0.9) -> None:
        super().__init__(params, lr, betas=(momentum, 0.99), weight_decay=weight_decay, foreach=True)

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:
        for group in self.param_groups:
            by_rank = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None and weight.ndim > 1 and group.get("orthogonal", True):
                    by_rank[min(len(weight), weight.numel() // len(weight))].append(weight)
            for rank, weights in by_rank.items():
                if rank >= _MIN_RANK:
                    self._step_matrices(weights, group)
        super().step()

    def _step_matrices(self, weights: list[Tensor], group: dict) -> None:
        for weight in weights:
            if not self.state[weight]:
                self.state[weight].update(step=torch.tensor(0.0), exp_avg=torch.zeros_like(weight))
        momentum, rate = group["betas"][0], group["lr"]
        gradients, averages = [x.grad for x in weights], [self.state[x]["exp_avg"] for x in weights]
        torch._foreach_lerp_(averages, gradients, 1 - momentum)
        torch._foreach_lerp_(gradients, averages, momentum)
        torch._foreach_mul_(weights, 1 - rate * group["weight_decay"])
        for weight, update in zip(weights, orthogonalise([_wide(gradient) for gradient in gradients])):
            weight.sub_(_shaped_as(weight, update), alpha=rate * 0.2 * update.shape[1] ** 0.5)
            weight.grad = None  # so that AdamW passes it over
