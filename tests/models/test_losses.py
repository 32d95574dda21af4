import math

import pytest
import torch
from helpers import zoo_model

from mmuav.models.losses import CIoULoss, NWDLoss, WiseIoULoss

pytestmark = pytest.mark.filterwarnings("ignore")
BOX = torch.tensor([[0.0, 0, 4, 4]])
TABLE = dict(bboxes_labels=torch.tensor([[0, 0, 10, 10, 40, 50.0], [1, 1, 50, 3, 83, 30], [1, -1, 0, 40, 20, 60]]))


def test_nwd_is_its_formula_and_slopes_without_overlap():
    pred = torch.tensor([[10.0, 0, 18, 6]], requires_grad=True)
    loss = NWDLoss(constant=10)(pred, BOX)
    assert loss.item() == pytest.approx(1 - math.exp(-math.sqrt(12**2 + 1**2 + 2**2 + 1**2) / 10))
    assert torch.autograd.grad(loss, pred)[0][0, 0] > 0


def test_wise_iou_is_its_formula_and_follows_the_mean():
    loss = WiseIoULoss(momentum=0.5)
    value = loss(torch.tensor([[2.0, 0, 6, 4]]), BOX)
    outlierness = (2 / 3) / (5 / 6)
    assert loss.running_mean.item() == pytest.approx(5 / 6)
    assert value.item() == pytest.approx(outlierness / (3 * 1.9 ** (outlierness - 3)) * math.exp(4 / 52) * 2 / 3)


def test_ours_weigh_and_reduce_as_stock_heads_expect():
    pred, target = torch.cat([BOX + 1, BOX + 2]), BOX.expand(2, 4)
    each = CIoULoss(reduction="none")(pred, target)
    weighed = CIoULoss(loss_weight=3)(pred, target, weight=torch.tensor([[1.0] * 4, [0] * 4]), avg_factor=2)
    assert weighed == pytest.approx(1.5 * each[0]) and CIoULoss()(pred, target) == each.mean()


def losses(name="yolov11", table=TABLE, **options):
    torch.manual_seed(0)
    model = zoo_model(name, 2, **{f"model.{key.replace('__', '.')}": value for key, value in options.items()}).train()
    head = model.bbox_head
    channels = [48, 48] if name == "kestrel_n" else [64, 128, 256]
    torch.manual_seed(0)
    levels = [torch.randn(2, count, 96 // stride, 96 // stride) for count, stride in zip(channels, head.strides)]
    result = head.loss(levels, table)
    sum(result.values()).backward()
    assert all(weight.grad.isfinite().all() for weight in head.parameters())
    return {key: value.item() for key, value in result.items()}


def test_upstreams_equivalents_give_the_same_numbers():
    stock = dict(
        bbox_head__loss_cls=dict(type="CrossEntropyLoss"),
        bbox_head__loss_bbox=dict(type="mmyolo.IoULoss", iou_mode="ciou"),
        bbox_head__loss_dfl=dict(type="mmdet.DistributionFocalLoss"),
    )
    assert losses(**stock) == pytest.approx(losses(), rel=1e-4)
    assert losses(bbox_head__loss_bbox=dict(loss_weight=15.0))["loss_bbox"] == pytest.approx(2 * losses()["loss_bbox"])


@pytest.mark.parametrize(
    "kind",
    [
        "FocalLoss",
        "VarifocalLoss",
        "mmdet.IoULoss",
        "DIoULoss",
        "mmdet.CIoULoss",
        "EIoULoss",
        "SIoULoss",
        "SmoothL1Loss",
    ],
)
def test_stock_losses_train_with_boxes_and_without(kind):
    key = "loss_cls" if "ocal" in kind else "loss_bbox"
    assert 0 < losses("kestrel_n", **{f"bbox_head__{key}": dict(type=kind)})[key] != losses("kestrel_n")[key]
    assert (
        losses("kestrel_n", dict(bboxes_labels=torch.zeros(0, 6)), **{f"bbox_head__{key}": dict(type=kind)})[
            "loss_bbox"
        ]
        == 0
    )


@pytest.mark.parametrize(
    "assigner",
    [
        dict(type="ATSSAssigner", topk=9),
        dict(type="MaxIoUAssigner", pos_iou_thr=0.5, neg_iou_thr=0.4),
        dict(type="mmdet.TaskAlignedAssigner", topk=13),
        dict(type="SimOTAAssigner"),
        dict(type="DynamicSoftLabelAssigner"),
        dict(type="BatchTaskAlignedAssigner"),
        dict(type="BatchATSSAssigner"),
        dict(type="BatchDynamicSoftLabelAssigner"),
    ],
    ids=lambda assigner: assigner["type"],
)
def test_stock_assigners_put_positives_on_each_images_own_objects(assigner):
    from mmuav.models.assigners.base import Predictions
    from mmuav.models.assigners.grid import Grid
    from mmuav.models.samples import ground_truth

    head = zoo_model("kestrel_n", 2, **{"model.train_cfg.assigner": assigner}).bbox_head
    levels = [torch.randn(2, 48, 96 // stride, 96 // stride) for stride in head.strides]
    grid, (truth, _) = Grid(levels, head.strides), ground_truth(TABLE, "cpu")
    candidates = head.assigner.candidates(grid, truth)
    with torch.no_grad():
        regressed = head.regress_at(levels, grid.split(candidates.points))
        predicted = Predictions(torch.zeros(grid.size, 2), head.boxes_of(regressed), *regressed[1:])
    positives = head.assigner.assign(grid, truth, candidates, predicted)
    assert set(positives.objects.tolist()) == {0, 1} and positives.weights.min() > 0
    for row, index in zip(positives.rows, positives.objects):
        assert row in grid.points_of(int(index))
        assert (regressed.centres[row] - truth.boxes[index].view(2, 2).mean(0)).abs().max() < 32
    assert losses("kestrel_n", dict(bboxes_labels=torch.zeros(0, 6)), train_cfg=dict(assigner=assigner))["loss_cls"] > 0


def test_mmyolos_task_aligned_assigner_agrees_with_ours_on_large_boxes():
    table = dict(bboxes_labels=torch.tensor([[0, 0, 10, 10, 70, 80.0], [1, 1, 22, 5, 90, 61]]))
    stock = dict(type="BatchTaskAlignedAssigner", topk=10, alpha=0.5, use_ciou=True, eps=1e-9)
    ours = losses(table=table, bbox_head__assigner=dict(reach=None, min_weight=0))
    assert losses(table=table, train_cfg=dict(assigner=stock)) == pytest.approx(ours, rel=1e-3)
