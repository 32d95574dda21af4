"""Faster and smaller fp32 training steps on a CPU. The same arithmetic, arranged for the cache."""

from types import MethodType
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmuav.models.layers import CSA, Conv

aten = torch.ops.aten
_CHUNK = 2**19  # floats worked on at a time, so that a chain of kernels finds them in the cache
_ACTIVATIONS = {
    nn.SiLU: (aten.silu_, aten.silu_backward.grad_input),
    nn.GELU: (aten.gelu_, aten.gelu_backward.grad_input),
}


def _lines(x: Tensor) -> Tensor:
    """[B, C, H, W] as [B x H, W, C]."""
    return x.permute(0, 2, 3, 1).flatten(0, 1)


class _NormActivation(torch.autograd.Function):
    """Batch norm and activation that keep one tensor for the backward pass instead of two."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, norm: nn.BatchNorm2d, kind: type) -> Tensor:
        norm.num_batches_tracked += 1
        mean, variance = torch.batch_norm_update_stats(x, norm.running_mean, norm.running_var, norm.momentum)
        inverse = (variance + norm.eps).rsqrt()
        # One copy for each column lets the kernels run along whole lines.
        scale, shift = (v.repeat(x.shape[3], 1) for v in (weight * inverse, bias - mean * weight * inverse))
        ctx.save_for_backward(x, mean, inverse, scale, shift)
        ctx.kind, ctx.step, out = kind, max(_CHUNK // scale.numel(), 1), torch.empty_like(x)
        for source, target in zip(_lines(x).split(ctx.step), _lines(out).split(ctx.step)):
            _ACTIVATIONS[kind][0](torch.addcmul(shift, source, scale, out=target))
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple:
        x, mean, inverse, scale, shift = ctx.saved_tensors
        out, sums = torch.empty_like(x), x.new_zeros(2, len(mean))
        chunks = list(zip(*(_lines(tensor).split(ctx.step) for tensor in (x, gradient, out))))
        for source, incoming, target in chunks:
            _ACTIVATIONS[ctx.kind][1](incoming, torch.addcmul(shift, source, scale, out=target), grad_input=target)
            maps = (tensor[None].permute(0, 3, 1, 2) for tensor in (target, source))
            wanted = [False, True, True]
            sums += torch.stack(
                aten.native_batch_norm_backward(*maps, inverse, None, None, mean, inverse, True, 0, wanted)[1:]
            )
        means = sums * (len(mean) / x.numel())
        slope = -scale * (means[0] * inverse)
        offset = -scale * means[1] - slope * mean
        for source, _, target in chunks:
            torch.addcmul(offset, target, scale, out=target).addcmul_(source, slope)
        return out, sums[0], sums[1], None, None


def _kernel_gradient(x: Tensor, gradient: Tensor, stride: int) -> Tensor:
    """A 3x3's weight gradient as matrix products, an image to a core. oneDNN's is half as fast with channels last."""
    channels, (outputs, height, width) = x.shape[1], gradient.shape[1:]
    group = min(torch.get_num_threads(), len(x))
    total = x.new_zeros(3, group, outputs, 3 * channels)
    for images, incoming in zip(x.split(group), gradient.split(group)):
        padded = F.pad(images.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1))
        triples = padded.flatten(2).unfold(2, 3 * channels, stride * channels)
        triples = triples.contiguous() if stride == 1 else triples
        incoming = incoming.permute(0, 2, 3, 1).flatten(1, 2).transpose(1, 2)
        for row in range(3):
            total[row, : len(images)].baddbmm_(incoming, triples[:, row::stride][:, :height, :width].flatten(1, 2))
    return total.sum(1).unflatten(2, (3, channels)).permute(1, 3, 0, 2).contiguous(memory_format=torch.channels_last)


class _Convolution3x3(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, stride: int) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.stride = stride
        return F.conv2d(x, weight, None, stride, 1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple:
        x, weight = ctx.saved_tensors
        geometry = ([ctx.stride] * 2, [1, 1], [1, 1], False, [0, 0], 1)
        inputs = aten.convolution_backward(gradient, x, weight, None, *geometry, [True, False, False])[0]
        return inputs, _kernel_gradient(x, gradient, ctx.stride), None


def _applies(module: nn.Module, x: Tensor) -> bool:
    return module.training and x.dtype == torch.float32 and x.is_cpu and not torch.is_autocast_enabled("cpu")


def _conv_forward(self: Conv, x: Tensor) -> Tensor:
    conv = self.conv
    if not (_applies(self, x) and self.bn.training):
        return Conv.forward(self, x)
    wide = min(conv.in_channels, conv.out_channels) >= 32 and x.shape[2] * x.shape[3] >= 1600
    if wide and conv.kernel_size == (3, 3) and conv.groups == 1:
        x = _Convolution3x3.apply(x, conv.weight, conv.stride[0])
    else:
        x = conv(x)
    if type(self.act) in _ACTIVATIONS and x.numel() >= _CHUNK and x.is_contiguous(memory_format=torch.channels_last):
        return _NormActivation.apply(x, self.bn.weight, self.bn.bias, self.bn, type(self.act))
    return self.act(self.bn(x))


def _single_output_forward(self: nn.Conv2d, x: Tensor) -> Tensor:
    """A convolution to one channel leaves seven of eight vector lanes idle. Project to every tap, then add up."""
    if not _applies(self, x):
        return nn.Conv2d.forward(self, x)
    taps = self.weight[0].flip(1, 2).flatten(1).T @ x.permute(0, 2, 3, 1).flatten(1, 2).transpose(1, 2)
    return F.fold(taps, x.shape[2:], self.kernel_size, padding=self.padding) + self.bias


def speed_up(model: nn.Module) -> nn.Module:
    for module in model.modules():
        if type(module) is Conv:
            module.forward = MethodType(_conv_forward, module)  # type: ignore[method-assign]
        elif isinstance(module, CSA):
            module.spatial.forward = MethodType(_single_output_forward, module.spatial)
    return model
