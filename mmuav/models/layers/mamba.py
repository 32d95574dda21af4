"""Mamba-YOLO's blocks (Wang et al., 2024)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmuav.models.layers.conv import Conv, batch_norm, depthwise
from mmuav.models.layers.selective_scan import selective_scan
from mmuav.registry import MODELS

_STATES = 16
_DIRECTIONS = 4


class BiasedConv(Conv):
    """The bias before its batch norm does nothing, but the published size counts it."""

    def __init__(self, in_channels: int, out_channels: int, kernel: int = 1, stride: int = 1) -> None:
        super().__init__(in_channels, out_channels, kernel, stride)
        self.conv.bias = nn.Parameter(torch.zeros(out_channels))


class ChannelNorm(nn.LayerNorm):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class CrossScan(nn.Module):
    """Selective scans by rows, by columns and both reversed, each with its own weights, summed. In fp32."""

    def __init__(self, channels: int, rank: int) -> None:
        super().__init__()
        self.split = [rank, _STATES, _STATES]
        bound = channels**-0.5
        self.projections = nn.Parameter(torch.empty(_DIRECTIONS, channels, sum(self.split)).uniform_(-bound, bound))
        self.step_weights = nn.Parameter(torch.randn(_DIRECTIONS, rank, channels))
        # These are flat so that optimisers take them for biases and scales, which do not decay.
        self.step_bias = nn.Parameter(torch.randn(_DIRECTIONS * channels))
        self.log_rates = nn.Parameter(torch.zeros(_DIRECTIONS * _STATES * channels))
        self.skip = nn.Parameter(torch.ones(_DIRECTIONS * channels))

    def _scanned(self, tokens: Tensor) -> Tensor:
        projections, step_weights, step_bias, log_rates, skip = (weight.float() for weight in self.parameters())
        low_rank, writes, reads = (tokens @ projections).split(self.split, 3)
        steps = F.softplus(low_rank @ step_weights + step_bias.view(_DIRECTIONS, 1, -1))
        rates = -log_rates.view(_DIRECTIONS, _STATES, -1).exp()
        return selective_scan(steps, tokens, writes, reads, rates) + skip.view(_DIRECTIONS, 1, -1) * tokens

    def forward(self, x: Tensor) -> Tensor:
        by_rows, by_columns = x.permute(0, 2, 3, 1), x.permute(0, 3, 2, 1)
        forwards = torch.stack([by_rows.flatten(1, 2), by_columns.flatten(1, 2)], 1).float()
        with torch.autocast("cuda" if x.is_cuda else "cpu", enabled=False):
            scanned = self._scanned(torch.cat([forwards, forwards.flip(2)], 1))
        rows, columns = (scanned[:, :2] + scanned[:, 2:].flip(2)).unbind(1)
        return (rows.reshape_as(by_rows) + columns.reshape_as(by_columns).transpose(1, 2)).permute(0, 3, 1, 2)


class SS2D(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.widen = nn.Conv2d(channels, 4 * channels, 1, bias=False)
        self.local = depthwise(2 * channels, 3)
        self.scan = CrossScan(2 * channels, -(-channels // 16))
        self.narrow = nn.Conv2d(2 * channels, channels, 1, bias=False)
        self.norm = ChannelNorm(2 * channels)

    def forward(self, x: Tensor) -> Tensor:
        values, gate = self.widen(x).chunk(2, 1)
        scanned = self.scan(F.gelu(self.local(values)))
        return self.narrow(self.norm(scanned.to(self.norm.weight.dtype)) * F.gelu(gate))


class ResGated(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = 8 * channels // 3
        self.widen = nn.Conv2d(channels, 2 * hidden, 1)
        self.local = depthwise(hidden, 3)
        self.narrow = nn.Conv2d(hidden, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        gate, values = self.widen(x).chunk(2, 1)
        return self.narrow(F.gelu(gate + self.local(gate)) * values)


@MODELS.register_module()
class VSSBlock(nn.Module):
    """A 1x1, then a scan of locally mixed features and a gated MLP, each with a shortcut. Without `bias` it is XSS."""

    def __init__(self, in_channels: int, out_channels: int | None = None, bias: bool = True) -> None:
        super().__init__()
        width = out_channels or in_channels
        self.project = (BiasedConv if bias else Conv)(in_channels, width)
        self.local = nn.Sequential(
            depthwise(width, 3), batch_norm(width), nn.Conv2d(width, width, 1), nn.GELU(), nn.Conv2d(width, width, 1)
        )
        self.scan = nn.Sequential(ChannelNorm(width), SS2D(width))
        self.mlp = nn.Sequential(ChannelNorm(width), ResGated(width))

    def forward(self, x: Tensor) -> Tensor:
        x = self.project(x)
        x = x + self.scan(x + self.local(x))
        return x + self.mlp(x)
