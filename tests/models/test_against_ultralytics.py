import copy
import os

import pytest
import torch
from helpers import mmuav, refusal, unsettle, zoo_model

from mmuav.checkpoints.format import restore_model
from mmuav.checkpoints.transfer import transfer
from mmuav.models.assigners import TaskAlignedAssigner
from mmuav.models.detector import fold

NAMES = {0: "drone", 1: "bird", 2: "plane"}


@pytest.fixture
def peer(ultralytics, tmp_path):
    def make(name="yolo11n", change=lambda model: None):
        from ultralytics.cfg import get_cfg
        from ultralytics.nn.tasks import DetectionModel

        torch.manual_seed(0)
        model = unsettle(DetectionModel(f"{name}.yaml", nc=3, verbose=False))
        change(model)
        model.names, model.args = NAMES, get_cfg()
        # Half precision, as its trainer saves; rounded here too, so that both sides hold the same numbers.
        torch.save(dict(model=None, ema=copy.deepcopy(model.half()), epoch=3), tmp_path / "peer.pt")
        return model.float()

    return make


def with_position_biases(model):
    """As in the published YOLO12 weights."""
    for name, module in model.named_modules():
        if name.endswith("pe.conv"):
            module.bias = torch.nn.Parameter(torch.randint(-4, 4, (module.out_channels,)) / 4)


def with_lively_norms(model):
    """Left as they start, deep layers see almost no signal, and a mistake in one would not show."""
    for norm in (module for module in model.modules() if isinstance(module, torch.nn.BatchNorm2d)):
        norm.momentum = 0.5
    with torch.no_grad():
        model.train()(torch.rand(2, 3, 96, 128))


@pytest.mark.parametrize("name", ["yolov10n", "yolov10s", "yolo12n", "yolo12s"])
@torch.no_grad()
def test_other_generations(peer, name):
    changes = [with_lively_norms, *[with_position_biases] * (name == "yolo12s")]
    theirs, images = peer(name, lambda model: [change(model) for change in changes]).eval(), torch.rand(1, 3, 96, 128)
    mmuav("convert", "peer.pt", "--out", "ours.pth")
    ours, raw = restore_model("ours.pth")[0], theirs(images)[1]
    levels, heads = ours.extract_feat(images), [(ours.bbox_head, raw.get("one2one", raw))]
    for head, expected in heads + ([(ours.bbox_head.guide, raw["one2many"])] if "one2many" in raw else []):
        assert_same(head(levels), expected)
    assert_same(fold(ours)(images), heads[0][1])


def assert_same(maps, raw):
    logits, boxes = (torch.cat([level.flatten(2) for level in part], 2) for part in maps)
    torch.testing.assert_close((logits, boxes), (raw["scores"], raw["boxes"]), atol=1e-4, rtol=0)


def test_a_model_that_only_looks_like_one_of_those_is_refused(peer):
    peer("yolo26n")
    assert "not a stock" in refusal("convert", "peer.pt", "--out", "ours.pth")


@pytest.mark.parametrize("scale", "nl")
@torch.no_grad()
def test_outputs(peer, scale):
    theirs, images = peer(f"yolo11{scale}").eval(), torch.rand(1, 3, 96, 128)
    mmuav("convert", "peer.pt", "--out", "ours.pth")
    ours, spec = restore_model("ours.pth")
    assert spec.classes == list(NAMES.values())
    decoded, raw = theirs(images)
    assert_same(ours(images), raw)
    found, scores, _ = ours.candidates(ours.scan(images), 0.0)
    centred = torch.cat([(found[:, :2] + found[:, 2:]) / 2, found[:, 2:] - found[:, :2]], 1)
    assert len(found) == decoded.shape[2]
    assert torch.cdist(centred, decoded[0, :4].T, p=1).amin(1).max() < 1e-2
    torch.testing.assert_close(scores.sort().values, decoded[0, 4:].amax(0).sort().values)


@pytest.mark.parametrize("seed", range(3))
def test_losses_under_its_assignment_rule(peer, seed):
    theirs = peer().train()
    mmuav("convert", "peer.pt", "--out", "ours.pth")
    ours = restore_model("ours.pth")[0].train()
    ours.bbox_head.assigner = TaskAlignedAssigner(reach=None, min_weight=0)
    torch.manual_seed(seed)
    images, owners, labels = torch.rand(3, 3, 256, 256), torch.arange(14) // 7, torch.randint(3, (14,))
    centres, sides = 0.3 + 0.4 * torch.rand(14, 2), 0.02 + 0.55 * torch.rand(14, 2)
    batch = dict(
        img=images, batch_idx=owners.float(), cls=labels[:, None].float(), bboxes=torch.cat([centres, sides], 1)
    )
    table = torch.cat([owners[:, None], labels[:, None], 256 * (centres - sides / 2), 256 * (centres + sides / 2)], 1)
    losses = ours(images, dict(bboxes_labels=table), "loss")
    got = torch.stack([losses[name] for name in ("loss_bbox", "loss_cls", "loss_dfl")])
    torch.testing.assert_close(got, theirs.loss(batch)[0], rtol=1e-4, atol=1e-4)


def test_a_papers_model_takes_the_layers_that_match(peer):
    theirs, model = peer().state_dict(), zoo_model("rescbam_yolov11")
    report = "\n".join(transfer(model, ["Bird", "kite", "drone"], "peer.pt"))
    ours = model.state_dict()
    assert torch.equal(ours["backbone.stages.1.block.cv1.conv.weight"], theirs["model.4.cv1.conv.weight"])
    assert torch.equal(ours["neck.bottom_up.0.cv2.conv.weight"], theirs["model.22.cv2.conv.weight"])
    assert torch.equal(ours["bbox_head.box_branches.3.2.weight"], theirs["model.23.cv2.2.2.weight"])
    assert "backbone 1,365,472 of 1,389,936" in report


def test_class_rows_follow_their_names(peer):
    theirs, model = peer().state_dict(), zoo_model("yolov11")
    fresh = model.bbox_head.class_branches[0][2].weight.clone()
    transfer(model, ["kite", "Drone"], "peer.pt")
    rows = model.bbox_head.class_branches[0][2].weight
    assert torch.equal(rows[0], fresh[0]) and torch.equal(rows[1], theirs["model.23.cv3.0.2.weight"][0])


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def test_pickled_code_never_runs(peer):
    torch.save(dict(model=peer(), extra=Trap()), "trap.pt")
    assert "trap.pt" in refusal("convert", "trap.pt", "--out", "ours.pth")
    assert "mmuav convert" in refusal("detect", "peer.pt", "--model", "peer.pt")
    assert not os.path.exists("sprung")
