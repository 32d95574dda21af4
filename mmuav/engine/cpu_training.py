"""Faster and smaller fp32 training steps on a CPU. The same arithmetic, arranged for the cache."""

import math
from types import MethodType
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmuav.engine.arena import Arena
from mmuav.models.layers import CSA, Conv

aten = torch.ops.aten
_CHUNK = 2**19  # floats worked on at a time, so that a chain of kernels finds them in the cache
_ACTIVATIONS: dict[type, tuple] = {
    nn.SiLU: (aten.silu_, aten.silu_backward.grad_input),
    nn.GELU: (aten.gelu_, aten.gelu_backward.grad_input),
    nn.Identity: (lambda x: x, lambda incoming, _, grad_input: grad_input.copy_(incoming)),
}
_arena = Arena()


def _lines(x: Tensor) -> Tensor:
    """[B, C, H, W] as [B x H, W, C]."""
    return x.permute(0, 2, 3, 1).flatten(0, 1)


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


def _convolution_backward(x: Tensor, gradient: Tensor, weight: Tensor, conv: nn.Conv2d, to_input: bool) -> tuple:
    own = conv.kernel_size == (3, 3) and conv.groups == 1 and min(conv.in_channels, conv.out_channels) >= 32
    geometry = (conv.stride, conv.padding, conv.dilation, False, [0, 0], conv.groups)
    inputs, kernel, _ = aten.convolution_backward(gradient, x, weight, None, *geometry, [to_input, not own, False])
    return inputs, _kernel_gradient(x, gradient, conv.stride[0]) if own else kernel


def _statistics(parts: list[tuple[Tensor, Tensor]], sizes: list[int], norm: nn.BatchNorm2d) -> tuple[Tensor, Tensor]:
    """The batch's mean and variance from those of its `parts`. Updates the running ones."""
    means, variances = (torch.stack(values) for values in zip(*parts))
    shares = means.new_tensor(sizes) / sum(sizes)
    mean = shares @ means
    variance = shares @ (variances + (means - mean).square())
    norm.num_batches_tracked += 1
    norm.running_mean.lerp_(mean, norm.momentum)
    norm.running_var.lerp_(variance * (sum(sizes) / (sum(sizes) - 1)), norm.momentum)
    return mean, variance


class _ConvNormActivation(torch.autograd.Function):
    """A `Conv` that works on a few images at a time, and keeps one tensor for the backward pass instead of two."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, kernel: Tensor, weight: Tensor, bias: Tensor, block: Conv) -> Tensor:
        height, width = (-(-side // block.conv.stride[0]) for side in x.shape[2:])
        raw, out = (_arena.empty(len(x), len(weight), height, width) for _ in range(2))
        ctx.block, ctx.images = block, max(torch.get_num_threads(), 2 * _CHUNK // raw[0].numel())
        ctx.lines, parts = max(_CHUNK // (width * len(weight)), 1), []
        for source, target in zip(x.split(ctx.images), raw.split(ctx.images)):
            target.copy_(block.conv(source))
            parts.append(torch.batch_norm_update_stats(target, None, None, 0))
        mean, variance = _statistics(parts, [part[:, 0].numel() for part in raw.split(ctx.images)], block.bn)
        inverse = (variance + block.bn.eps).rsqrt()
        # One copy for each column lets the kernels run along whole lines.
        scale, shift = (values.repeat(width, 1) for values in (weight * inverse, bias - mean * weight * inverse))
        ctx.save_for_backward(x, kernel, raw, mean, inverse, scale, shift)
        for source, target in zip(_lines(raw).split(ctx.lines), _lines(out).split(ctx.lines)):
            _ACTIVATIONS[type(block.act)][0](torch.addcmul(shift, source, scale, out=target))
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple:
        x, kernel, raw, mean, inverse, scale, shift = ctx.saved_tensors
        # Narrow layers are summed several pixels at a time, which fills the vector lanes.
        pixels = math.gcd(raw.shape[3], max(64 // len(mean), 1))
        inner, sums = _arena.empty(*raw.shape), x.new_zeros(2, pixels * len(mean))
        norm = (
            inverse.repeat(pixels),
            None,
            None,
            mean.repeat(pixels),
            inverse.repeat(pixels),
            True,
            0,
            [False, True, True],
        )
        for source, incoming, target in zip(*(_lines(tensor).split(ctx.lines) for tensor in (raw, gradient, inner))):
            normalised = torch.addcmul(shift, source, scale, out=target)
            _ACTIVATIONS[type(ctx.block.act)][1](incoming, normalised, grad_input=target)
            maps = (tensor.view(1, len(tensor), -1, sums.shape[1]).permute(0, 3, 1, 2) for tensor in (target, source))
            sums += torch.stack(aten.native_batch_norm_backward(*maps, *norm)[1:])
        sums = sums.view(2, pixels, -1).sum(1)
        means = sums * (len(mean) / raw.numel())
        slope = -scale * (means[0] * inverse)
        offset = -scale * means[1] - slope * mean
        to_input, to_kernel = _arena.empty(*x.shape) if ctx.needs_input_grad[0] else None, torch.zeros_like(kernel)
        for start in range(0, len(x), ctx.images):
            images = slice(start, start + ctx.images)
            lines = _lines(inner[images])
            torch.addcmul(offset, lines, scale, out=lines).addcmul_(_lines(raw[images]), slope)
            parts = _convolution_backward(x[images], inner[images], kernel, ctx.block.conv, to_input is not None)
            to_kernel += parts[1]
            if to_input is not None:
                to_input[images] = parts[0]
        return to_input, to_kernel, sums[0], sums[1], None


def _applies(module: nn.Module, x: Tensor) -> bool:
    return module.training and x.dtype == torch.float32 and x.is_cpu and not torch.is_autocast_enabled("cpu")


def _conv_forward(self: Conv, x: Tensor) -> Tensor:
    large = x[:, 0].numel() * self.conv.out_channels >= 2 * _CHUNK * self.conv.stride[0] ** 2
    if large and _applies(self, x) and self.bn.training and type(self.act) in _ACTIVATIONS:
        return _ConvNormActivation.apply(x, self.conv.weight, self.bn.weight, self.bn.bias, self)
    return Conv.forward(self, x)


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
