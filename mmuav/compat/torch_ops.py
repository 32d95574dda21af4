"""Compiled mmcv operators, from torch and torchvision, with the signatures that mmcv's wrappers call.

Those wrappers pass tensors to be filled in, and ask for gradients in a call of their own.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision import ops


def _fill_gradients(function: Callable, inputs: list[Tensor], incoming: Tensor, outputs: list[Tensor]) -> None:
    with torch.enable_grad():
        leaves = [tensor.detach().requires_grad_() for tensor in inputs]
        for output, gradient in zip(outputs, torch.autograd.grad(function(*leaves), leaves, incoming)):
            output.copy_(gradient)


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
    return ops.nms(boxes.float() + boxes.new_tensor([0, 0, offset, offset]), scores.float(), iou_threshold)


def _roi_align(
    maps: Tensor, rois: Tensor, aligned_height: int, aligned_width: int, pool_mode: int, **options: Any
) -> Tensor:
    if pool_mode != 1:
        raise NotImplementedError("RoIAlign with pool_mode='max' needs a compiled build of mmcv; mmcv-lite lacks it.")
    return ops.roi_align(maps, rois.to(maps.dtype), (aligned_height, aligned_width), **options)


def roi_align_forward(maps: Tensor, rois: Tensor, output: Tensor, *argmax: Tensor, **options: Any) -> None:
    output.copy_(_roi_align(maps, rois, **options))


def roi_align_backward(incoming: Tensor, rois: Tensor, y: Tensor, x: Tensor, output: Tensor, **options: Any) -> None:
    # It is linear, so its gradient is the same at any input.
    _fill_gradients(partial(_roi_align, rois=rois, **options), [torch.zeros_like(output)], incoming, [output])


def _focal_loss(logits: Tensor, labels: Tensor, weights: Tensor, gamma: float, alpha: float) -> Tensor:
    targets = F.one_hot(labels, logits.shape[1] + 1)[:, :-1].to(logits.dtype)  # the last label is background
    loss = ops.sigmoid_focal_loss(logits, targets, alpha, gamma)
    return loss * weights[labels, None] if len(weights) else loss


def sigmoid_focal_loss_forward(logits: Tensor, labels: Tensor, weights: Tensor, output: Tensor, **options: Any) -> None:
    output.copy_(_focal_loss(logits, labels, weights, **options))


def sigmoid_focal_loss_backward(
    logits: Tensor, labels: Tensor, weights: Tensor, output: Tensor, **options: Any
) -> None:
    loss = partial(_focal_loss, labels=labels, weights=weights, **options)
    _fill_gradients(loss, [logits], torch.ones_like(logits), [output])


def ms_deform_attn_forward(
    values: Tensor, shapes: Tensor, starts: Tensor, places: Tensor, weights: Tensor, im2col_step: int
) -> Tensor:
    from mmcv.ops.multi_scale_deform_attn import multi_scale_deformable_attn_pytorch

    return multi_scale_deformable_attn_pytorch(values, shapes, places, weights)


def ms_deform_attn_backward(
    values: Tensor,
    shapes: Tensor,
    starts: Tensor,
    places: Tensor,
    weights: Tensor,
    incoming: Tensor,
    *outputs: Tensor,
    im2col_step: int,
) -> None:
    def attend(values: Tensor, places: Tensor, weights: Tensor) -> Tensor:
        return ms_deform_attn_forward(values, shapes, starts, places, weights, im2col_step)

    _fill_gradients(attend, [values, places, weights], incoming, list(outputs))
