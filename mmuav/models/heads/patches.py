"""Running convolutions at a few cells of a level instead of everywhere."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmuav.models.constants import constant


def rows_of(level: Tensor) -> Tensor:
    """[B, C, H, W] as [B x H x W, C]: a view, when channels are last in memory."""
    return level.permute(0, 2, 3, 1).reshape(-1, level.shape[1])


def window(level: Tensor, cells: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """The `side` x `side` cells around each of `cells`: indices [N, side^2], and [N, side^2, 1] of 0 where outside."""
    height, width = level.shape[2], level.shape[3]
    steps = range(-(side // 2), side // 2 + 1)
    down = constant([y for y in steps for _ in steps], cells.device)
    across = constant([x for _ in steps for x in steps], cells.device)
    line = torch.div(cells, width, rounding_mode="trunc")[:, None]
    rows, columns = line.fmod(height) + down, cells[:, None] - line * width + across
    inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    return (cells[:, None] + down * width + across) * inside.long(), inside[:, :, None].to(level.dtype)


def patches(level: Tensor, cells: Tensor, side: int) -> Tensor:
    """[N, side^2, C] around `cells`, zero beyond the edge as a padded convolution sees it."""
    indices, inside = window(level, cells, side)
    return F.embedding(indices, rows_of(level)) * inside


def without_autocast(tensor: Tensor) -> torch.autocast:
    return torch.autocast("cuda" if tensor.is_cuda else "cpu", enabled=False)


def linear(rows: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """In the weights' own precision. In bf16, oneDNN compiles and keeps a kernel for each new number of rows."""
    with without_autocast(rows):
        return F.linear(rows if rows.dtype == weight.dtype else rows.to(weight.dtype), weight, bias)


def convolve(conv: nn.Conv2d, inputs: Tensor) -> Tensor:
    """`conv` at one place for each patch in `inputs`, whose size is a multiple of the kernel's. Gives [N, out]."""
    width = conv.in_channels * conv.kernel_size[0] * conv.kernel_size[1]
    return linear(inputs.reshape(-1, width), conv.weight.permute(0, 2, 3, 1).reshape(-1, width), conv.bias)
