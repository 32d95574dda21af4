import pytest
import torch
from helpers import zoo_model

from mmuav.models.assigners import TaskAlignedAssigner
from mmuav.models.assigners.grid import Grid, cell_centres
from mmuav.models.losses.ciou import complete_iou

FOUR = (4, 8, 16, 32)


def levels_for(strides, side=640, batch=1):
    return [torch.empty(batch, 1, side // stride, side // stride, device="cpu") for stride in strides]


def assign(boxes, strides, batch=1, **options):
    """Each positive's box, stride and weight, for an untrained head that predicts 15 strides across everywhere."""
    levels, boxes, assigner = (
        levels_for(strides, batch=batch),
        torch.as_tensor(boxes).float(),
        TaskAlignedAssigner(**options),
    )
    grid = Grid(levels, strides)
    owners, paired = assigner.pairs(grid, torch.zeros(len(boxes), dtype=torch.long), boxes)
    points, slots = paired.unique(return_inverse=True)
    cells = grid.split(points)
    centres = torch.cat([cell_centres(*triple) for triple in zip(levels, cells, strides)])[slots]
    stride = torch.cat([torch.full((len(part),), float(s)) for part, s in zip(cells, strides)])[slots]
    predicted = torch.cat([centres - 7.5 * stride[:, None], centres + 7.5 * stride[:, None]], 1)
    distances = (centres - (boxes[owners, :2] + boxes[owners, 2:]) / 2).norm(dim=1)
    overlaps = complete_iou(boxes[owners], predicted)
    chosen, weights = assigner.select(owners, slots, torch.full_like(stride, 0.01), overlaps, distances, len(boxes))
    assert len(paired[chosen].unique()) == len(chosen)
    return owners[chosen], stride[chosen], weights, len(owners)


@pytest.mark.parametrize("min_side", [0, 16])
@pytest.mark.parametrize(
    ("box", "strides"),
    [
        ([6, 6, 10, 10], FOUR[1:]),
        ([2.5, 2.5, 5.5, 5.5], FOUR),
        ([639, 639, 640, 640], FOUR[1:]),
        ([0, 3, 640, 4], FOUR),
    ],
)
def test_a_box_between_points_gets_a_positive(box, strides, min_side):
    assert assign([box], strides, min_side=min_side)[2].max() >= 0.1


@pytest.mark.parametrize("seed", range(10))
def test_every_box_of_a_cluster_gets_its_own_positive(seed):
    torch.manual_seed(seed)
    corners, sides = torch.rand(12, 2) * 60, torch.rand(12, 2).mul(5).exp()
    boxes = torch.cat([corners, corners + sides], 1)
    owners, _, weights, _ = assign(torch.cat([boxes, boxes[:2]]), FOUR)
    assert set(owners[weights >= 0.1].tolist()) == set(range(14))


def test_a_large_box_goes_to_a_level_that_reaches_it():
    assert set(assign([[70, 70, 570, 570]], FOUR)[1].tolist()) == {32}


def test_pairs_follow_the_boxes_and_not_the_batch():
    torch.manual_seed(0)
    corners = torch.rand(900, 2) * 600
    boxes = torch.cat([corners, corners + 5 + torch.rand(900, 2) * 30], 1)
    alone, batched = assign(boxes, FOUR), assign(boxes, FOUR, batch=16)
    torch.testing.assert_close(alone[:3], batched[:3])
    assert batched[3] == alone[3] < 16 * 900 * 34_000 / 5000


def losses(model, rows, side=64):
    return model(torch.rand(2, 3, side, side), dict(bboxes_labels=torch.tensor(rows).reshape(-1, 6)), "loss")


@pytest.mark.parametrize("name", ["rsb_yolov11", "kestrel_n"])
def test_a_batch_without_boxes_reaches_every_weight(name):
    model = zoo_model(name).train()
    total = sum(losses(model, []).values())
    total.backward()
    assert total.isfinite() and total > 0
    assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in model.parameters())


def test_an_ignored_region_is_not_background():
    model = zoo_model("kestrel_n").train()
    assert losses(model, [[0, -1, 0, 0, 64, 64], [1, -1, 0, 0, 64, 64]])["loss_cls"] == 0
    assert losses(model, [[0, -1, 0, 0, 64, 64]])["loss_cls"] > 0


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_keeps_the_loss_in_fp32(dtype):
    head = zoo_model("yolov11").bbox_head.train()
    levels = [
        torch.randn(1, channels, 320 // stride, 320 // stride) for channels, stride in zip((64, 128, 256), FOUR[1:])
    ]
    targets = dict(bboxes_labels=torch.tensor([[0, 0, 10, 10, 310, 310], [0, 1, 313, 313, 314, 314.0]]))
    expected = head.loss(levels, targets)
    with torch.autocast("cpu", dtype):
        half = head.loss(levels, targets)
    assert {loss.dtype for loss in half.values()} == {torch.float32}
    torch.testing.assert_close(half, expected, rtol=0.05, atol=0)
