"""Through mmcv's own wrappers, which upstream reaches only on a GPU for all but RoIAlign."""

import pytest
import torch
import torchvision

import mmuav

mmuav.register_all_modules()


def assert_alike(ours, reference, *inputs):
    results = []
    for function in (ours, reference):
        leaves = [tensor.clone().requires_grad_() for tensor in inputs]
        output = function(*leaves)
        results.append(
            [output, *torch.autograd.grad((output * torch.randn(output.shape, generator=seeded())).sum(), leaves)]
        )
    torch.testing.assert_close(*results)


def seeded():
    return torch.Generator().manual_seed(0)


@pytest.mark.parametrize("count", [0, 2])
def test_roi_align(count):
    from mmcv.ops import RoIAlign

    rois = torch.tensor([[0, 3.0, 2, 20, 17], [1, 0, 9, 30, 11]])[:count]
    assert_alike(
        lambda maps: RoIAlign((3, 4), 0.5)(maps, rois),
        lambda maps: torchvision.ops.roi_align(maps, rois, (3, 4), 0.5, aligned=True),
        torch.randn(2, 5, 16, 16, generator=seeded()),
    )


def test_focal_loss():
    from mmdet.models.losses.focal_loss import py_sigmoid_focal_loss, sigmoid_focal_loss

    labels = torch.tensor([0, 2, 3, 1, 3])
    assert_alike(
        lambda logits: sigmoid_focal_loss(logits, labels),
        lambda logits: py_sigmoid_focal_loss(logits, torch.eye(4)[labels, :3]),
        torch.randn(5, 3, generator=seeded()),
    )


def test_deformable_attention():
    from mmcv.ops import multi_scale_deform_attn as ops

    shapes, starts = torch.tensor([[4, 5], [2, 3]]), torch.tensor([0, 20])
    sizes = ((2, 26, 2, 4), (2, 3, 2, 2, 4, 2), (2, 3, 2, 2, 4))
    assert_alike(
        lambda values, *rest: ops.MultiScaleDeformableAttnFunction.apply(values, shapes, starts, *rest, 64),
        lambda values, *rest: ops.multi_scale_deformable_attn_pytorch(values, shapes, *rest),
        *(torch.rand(size, generator=seeded()) for size in sizes),
    )
