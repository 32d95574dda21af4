"""The RepViT block as the RSB paper uses it: no squeeze-excite, no outer shortcut."""

import torch
from torch import Tensor, nn

from mmuav.models.layers.conv import Conv, absorb_norm, batch_norm
from mmuav.models.layers.optional import optional_block
from mmuav.registry import MODELS


class TokenMixer(nn.Module):
    """Depthwise 3x3, depthwise 1x1 and identity, added and normalised. Folds into the 3x3."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.spatial = Conv(channels, channels, 3, groups=channels, act=None)
        self.pointwise: nn.Conv2d | None = nn.Conv2d(channels, channels, 1, groups=channels)
        self.bn: nn.Module = batch_norm(channels)

    def forward(self, x: Tensor) -> Tensor:
        if self.pointwise is None:
            return self.spatial(x)
        # A depthwise 1x1 is a scale for each channel, so it and the identity are one multiply-add.
        scale, shift = self.pointwise.weight.view(-1, 1, 1) + 1, self.pointwise.bias.view(-1, 1, 1)
        return self.bn(torch.addcmul(self.spatial(x), x, scale.to(x.dtype)) + shift.to(x.dtype))

    @torch.no_grad()
    def fold(self) -> None:
        if self.pointwise is None:
            return
        self.spatial.fold()
        conv = self.spatial.conv
        conv.weight[:, 0, 1, 1] += self.pointwise.weight.flatten() + 1
        conv.bias += self.pointwise.bias
        self.pointwise, self.bn = None, absorb_norm(conv, self.bn)


@MODELS.register_module()
class RVB(nn.Module):
    """Token mixer, optional `attention`, then a residual channel mixer that starts as the identity."""

    def __init__(self, in_channels: int, attention: dict | None = None) -> None:
        super().__init__()
        self.token_mixer = TokenMixer(in_channels)
        self.attention = optional_block(attention, in_channels)
        self.expand = Conv(in_channels, 2 * in_channels, act=nn.GELU)
        self.project = Conv(2 * in_channels, in_channels, act=None)
        nn.init.zeros_(self.project.bn.weight)

    def forward(self, x: Tensor) -> Tensor:
        x = self.attention(self.token_mixer(x))
        return x + self.project(self.expand(x))
