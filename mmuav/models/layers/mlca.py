"""Mixed local channel attention (Wan et al., 2023)."""

import math

import torch
from torch import Tensor, nn

from mmuav.registry import MODELS


def adaptive_average(x: Tensor, height: int, width: int) -> Tensor:
    """`adaptive_avg_pool2d` as two matrix products, which unlike it can be exported for any frame size."""

    def shares(outputs: int, inputs: int) -> Tensor:
        out, source = torch.arange(outputs, device=x.device)[:, None], torch.arange(inputs, device=x.device)
        overlaps = (((source + 1) * outputs > out * inputs) & (source * outputs < (out + 1) * inputs)).to(x.dtype)
        return overlaps / overlaps.sum(1, keepdim=True)

    return shares(height, x.shape[2]) @ x @ shares(width, x.shape[3]).transpose(0, 1)


@MODELS.register_module()
class MLCA(nn.Module):
    """A 1-D convolution over channels gates the whole map, another each of `cells` x `cells` regions; the two mix."""

    def __init__(self, in_channels: int, cells: int = 5, local_share: float = 0.5) -> None:
        super().__init__()
        kernel = int((math.log2(in_channels) + 1) / 2) | 1  # ECA's rule
        self.cells, self.local_share = cells, local_share
        self.whole, self.local = (nn.Conv1d(1, 1, kernel, padding=kernel // 2, bias=False) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        regions = adaptive_average(x, self.cells, self.cells).permute(0, 2, 3, 1)
        whole = self.whole(regions.mean((1, 2))[:, None]).sigmoid()[:, None]
        local = self.local(regions.flatten(1)[:, None]).sigmoid().reshape(regions.shape)
        mixed = (1 - self.local_share) * whole + self.local_share * local
        return x * adaptive_average(mixed.permute(0, 3, 1, 2), x.shape[2], x.shape[3])
