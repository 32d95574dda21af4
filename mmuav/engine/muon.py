"""Muon (Jordan et al., 2024) for convolutions. torch's own takes only 2-D weights and works in bf16."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from mmuav.registry import OPTIMIZERS

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_MIN_RANK = 8


def orthogonalise(matrix: Tensor) -> Tensor:
    """About the same singular vectors, with every singular value near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix


@OPTIMIZERS.register_module()
class Muon(torch.optim.AdamW):
    """Orthogonalised momentum for kernels and matrices, scaled to AdamW's step size, and AdamW for the rest."""

    def __init__(self, params: Iterable, lr: float, weight_decay: float = 0.0, momentum: float = 0.9) -> None:
        super().__init__(params, lr, betas=(momentum, 0.99), weight_decay=weight_decay, foreach=True)

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:
        for group in self.param_groups:
            momentum, rate = group["betas"][0], group["lr"]
            for weight in group["params"]:
                if weight.grad is None or weight.ndim < 2 or min(len(weight), weight[0].numel()) < _MIN_RANK:
                    continue
                state = self.state[weight]
                if not state:
                    state.update(step=torch.tensor(0.0), exp_avg=torch.zeros_like(weight))
                direction = weight.grad.lerp(state["exp_avg"].lerp_(weight.grad, 1 - momentum), momentum)
                update = orthogonalise(direction.flatten(1))
                weight.mul_(1 - rate * group["weight_decay"])
                weight.sub_(update.reshape(weight.shape), alpha=rate * 0.2 * max(update.shape) ** 0.5)
                weight.grad = None  # so that AdamW passes it over
        super().step()
