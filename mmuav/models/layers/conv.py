"""Convolution, batch norm and activation, and the folding of the first two."""

from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_weights


def batch_norm(channels: int) -> nn.BatchNorm2d:
    return nn.BatchNorm2d(channels, eps=1e-3, momentum=0.03)


def depthwise(channels: int, kernel: int) -> nn.Conv2d:
    return nn.Conv2d(channels, channels, kernel, padding=kernel // 2, groups=channels)


class LeakyReLU(nn.LeakyReLU):
    def __init__(self) -> None:
        super().__init__(0.1, inplace=True)


def absorb_norm(conv: nn.Conv2d, norm: nn.Module) -> nn.Identity:
    """Move `norm`'s running statistics into `conv`, and return what takes its place."""
    if isinstance(norm, nn.modules.batchnorm._BatchNorm):
        assert norm.running_mean is not None and norm.running_var is not None
        conv.weight, conv.bias = fuse_conv_bn_weights(
            conv.weight, conv.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        )
    return nn.Identity()


class Conv(nn.Module):
    """Padded to keep the size at stride 1. `act` is a module class, or None for no activation."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel: int = 1,
        stride: int = 1,
        groups: int = 1,
        act: type[nn.Module] | None = nn.SiLU,
    ) -> None:
        super().__init__()
        padding = (kernel - 1) // 2
        self.conv = nn.Conv2d(in_channels, out_channels, kernel, stride, padding, groups=groups, bias=False)
        self.bn: nn.Module = batch_norm(out_channels)
        act = act or nn.Identity
        self.act = act(inplace=True) if act is nn.ReLU else act()

    def forward(self, x: Tensor) -> Tensor:
        return self.act(self.bn(self.conv(x)))

    def fold(self) -> None:
        self.bn = absorb_norm(self.conv, self.bn)
        if isinstance(self.act, nn.SiLU):
            self.act.inplace = True  # in training that costs a copy, since its gradient needs its input
