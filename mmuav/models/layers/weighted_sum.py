import torch
from torch import Tensor, nn


class WeightedSum(nn.Module):
    """BiFPN's fusion: one learnt, non-negative weight an input, normalised to sum to one."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.shares = nn.Parameter(torch.ones(inputs))

    def forward(self, *inputs: Tensor) -> Tensor:
        shares = self.shares.relu()
        shares = shares / (shares.sum() + 1e-4)
        total = inputs[0] * shares[0]
        for index in range(1, len(inputs)):
            total = total + inputs[index] * shares[index]
        return total
