"""Each part is swapped by config, under both recipes, and must be seen to act."""

import os
import random

import numpy as np
import pytest
import torch
from helpers import RECIPES, put, quick_run, sky, write
from mmengine.hooks import Hook

import mmuav
from mmuav.checkpoints.format import read_checkpoint, restore_model
from mmuav.errors import UserError
from mmuav.registry import HOOKS

pytestmark = pytest.mark.filterwarnings("ignore")
both_recipes = pytest.mark.parametrize("recipe", RECIPES)
IMAGENET = dict(mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375])
SMALL_RESNET = dict(_delete_=True, type="mmdet.ResNet", depth=18, base_channels=8, stem_channels=8)


@HOOKS.register_module(force=True)
class Watch(Hook):
    """Keeps every step's batch, losses and rates on the runner."""

    def before_train(self, runner):
        runner.batches, runner.losses, runner.rates = [], [], []

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        runner.batches.append((data_batch["inputs"].clone(), data_batch["data_samples"]["bboxes_labels"].clone()))
        runner.rates.append(runner.optim_wrapper.param_groups[0]["lr"])

    def after_train_iter(self, runner, batch_idx, data_batch=None, outputs=None):
        runner.losses.append({name: float(value) for name, value in outputs.items()})


def watched(data, recipe="kestrel_n", options=None, **flags):
    unscored = dict.fromkeys(["val_dataloader", "val_cfg", "val_evaluator"])
    return quick_run(
        data, recipe, {**unscored, "default_hooks.watch": dict(type="Watch"), **(options or {})}, **flags
    ).runner


@pytest.fixture(scope="module")
def plain(data, tmp_path_factory):
    return {recipe: watched(data, recipe, work_dir=tmp_path_factory.mktemp("plain")) for recipe in RECIPES}


def assert_deploys_alike(result, data):
    """Validation, `test`, `Detector` and an export all give what the training model does."""
    model, spec = restore_model(result.checkpoint)
    frame = put(sky(spec.size, 64), [20, 20, 40, 36])
    with torch.no_grad():
        inputs = model.data_preprocessor(dict(inputs=[torch.from_numpy(frame).permute(2, 0, 1)]))["inputs"]
        best = model.candidates(model.scan(inputs), 0.0)[1].max().item()
    for path in (result.checkpoint, mmuav.export(result.work_dir, out=result.work_dir / "model.onnx")):
        detector = mmuav.Detector(path, 0.0, backend="onnxruntime" if path.suffix == ".onnx" else "torch")
        assert detector.backend(frame, 0.0)[1].max() == pytest.approx(best, rel=1e-3)
    assert mmuav.test(result.work_dir, data).metrics["mAP_50"] == pytest.approx(result.metrics["mAP_50"], abs=1e-3)


@both_recipes
@pytest.mark.parametrize(
    ("key", "loss"),
    [
        ("loss_bbox", dict(type="mmuav.NWDLoss")),
        ("loss_bbox", dict(type="mmuav.WiseIoULoss")),
        ("loss_bbox", dict(type="GIoULoss", loss_weight=2.0)),
        ("loss_bbox", dict(type="mmyolo.IoULoss", iou_mode="siou", reduction="sum")),
        ("loss_cls", dict(type="mmdet.QualityFocalLoss")),
    ],
    ids=lambda value: value["type"] if isinstance(value, dict) else "",
)
def test_a_loss_changes_its_own_term_only(data, plain, recipe, key, loss):
    first, before = watched(data, recipe, {f"model.bbox_head.{key}": loss}).losses[0], plain[recipe].losses[0]
    assert {name for name in before if first[name] != pytest.approx(before[name], rel=1e-4)} == {key, "loss"}


@both_recipes
def test_an_assigner_under_upstreams_key(data, plain, recipe):
    runner = watched(data, recipe, {"model.train_cfg": dict(assigner=dict(type="SimOTAAssigner"))})
    assert 0 < runner.losses[0]["loss_bbox"] != pytest.approx(plain[recipe].losses[0]["loss_bbox"])


@both_recipes
def test_a_stock_flip_mirrors_pixels_and_boxes(data, plain, recipe):
    steps = ["LoadImageFromFile", "LoadAnnotations", "RandomFlip", "PackDetInputs"]
    pipeline = [dict(type=step, **(dict(prob=1.0) if step == "RandomFlip" else {})) for step in steps]
    images, table = watched(data, recipe, {"train_dataloader.dataset.pipeline": pipeline}).batches[0]
    before, boxes = plain[recipe].batches[0]
    assert torch.equal(images, before.flip(3)) and len(boxes)
    torch.testing.assert_close(table[:, [4, 2]], images.shape[3] - boxes[:, [2, 4]])


@both_recipes
def test_albumentations_acts_and_repeats_from_the_seed(data, plain, recipe):
    pytest.importorskip("albumentations")
    transforms = [dict(type="InvertImg", p=1.0), dict(type="GaussNoise", std_range=(0.01, 0.02), p=1.0)]
    options = {"train_dataloader.dataset.pipeline": [dict(type="mmdet.Albu", transforms=transforms)]}
    first, second = (watched(data, recipe, options).batches[0][0] for _ in range(2))
    assert torch.equal(first, second)
    assert 0 < (first.float() - (255 - plain[recipe].batches[0][0])).abs().mean() < 8


def test_transforms_that_move_mix_and_resize_keep_boxes_on_their_objects(data):
    pytest.importorskip("albumentations")
    boxed = dict(type="BboxParams", format="pascal_voc", label_fields=["gt_bboxes_labels", "gt_ignore_flags"])
    pipeline = [
        dict(type="Mosaic", img_scale=(96, 96)),
        dict(type="RandomResize", scale=(150, 150), ratio_range=(0.8, 1.2)),
        dict(
            type="Albu",
            transforms=[dict(type="VerticalFlip", p=1.0)],
            bbox_params=dict(boxed, filter_lost_elements=True),
        ),
    ]
    options = {"train_dataloader.dataset.pipeline": pipeline, "train_dataloader.dataset.light": 0}
    random.seed(1)
    batches = watched(data, "kestrel_n", options, steps=4).batches
    rows = [(images[int(row[0])], row) for images, table in batches for row in table if (row[4:] - row[2:4]).min() > 4]
    centres = [(int(row[1]), image[0, int(row[3::2].mean()), int(row[2::2].mean())].item()) for image, row in rows]
    assert len(centres) > 8 and all(abs(value - (20, 250)[label]) < 30 for label, value in centres if label >= 0)


@both_recipes
def test_a_stock_scheduler_sets_the_rate(data, recipe):
    schedulers = [
        dict(type="LinearLR", start_factor=0.5, by_epoch=False, end=2),
        dict(type="MultiStepLR", milestones=[1], gamma=0.1),
    ]
    rates = watched(data, recipe, {"param_scheduler": schedulers}, epochs=2).rates
    assert rates == pytest.approx([0.005] + [0.01] * 5 + [0.001] * 6)


def test_a_resumed_run_takes_a_new_rate_schedule_or_length_but_no_other_optimiser(data):
    def resumed(options=None, **flags):
        return mmuav.train("kestrel_n", work_dir="run", resume=True, options=options, **flags).runner.rates

    watched(data, work_dir="run", epochs=1)
    halved = {"optim_wrapper.optimizer.lr": 0.005}
    assert resumed(halved, epochs=2) == pytest.approx(watched(data, options=halved, epochs=2).rates[6:])
    schedulers = [
        dict(type="CosineAnnealingLR", by_epoch=False),
        dict(type="MultiStepLR", milestones=[1, 3], gamma=0.5),
    ]
    whole = watched(data, options={**halved, "param_scheduler": schedulers}, epochs=4).rates
    assert resumed({"param_scheduler": schedulers}, epochs=3)[0] == pytest.approx(0.005 * 0.25 * 0.5)
    assert resumed(epochs=4) == pytest.approx(whole[18:])
    with pytest.raises(UserError, match="another model or optimiser"):
        resumed({"optim_wrapper.optimizer.type": "AdamW"}, epochs=5)


def test_a_time_budget_fits_a_stock_schedule_in(data, monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr("time.time", lambda: 1e9 + 0.05 * next(ticks))
    rates = watched(data, options={"param_scheduler": [dict(type="MultiStepLR", milestones=[15])]}, minutes=0.2).rates
    assert (rates[0], rates[-1]) == pytest.approx((0.01, 0.001)) and 0.3 < rates.index(rates[-1]) / len(rates) < 0.7


def moved(runner, start):
    return {name: (weight - start[name]).norm().item() for name, weight in runner.model.named_parameters()}


@both_recipes
def test_optimiser_clipping_and_paramwise_rates(data, plain, recipe):
    start = plain[recipe].model.state_dict()
    options = {
        "optim_wrapper.optimizer": dict(_delete_=True, type="SGD", lr=1.0, weight_decay=0.0),
        "optim_wrapper.clip_grad": dict(max_norm=0.01),
        "optim_wrapper.paramwise_cfg": dict(custom_keys=dict(backbone=dict(lr_mult=0))),
        "param_scheduler": [dict(type="ConstantLR", factor=1, by_epoch=False)],
    }
    torch.save(start, "start.pth")
    steps = moved(watched(data, recipe, options, steps=1, weights="start.pth"), start)
    kept = [step for name, step in steps.items() if "class_branches" not in name]  # a bare file names no classes
    assert 0.001 < np.linalg.norm(kept) <= 0.01001
    assert not any(step for name, step in steps.items() if name.startswith("backbone"))


def test_a_rate_of_zero_holds_biases_too(data, plain):
    torch.save(start := plain["yolov11"].model.state_dict(), "start.pth")
    frozen = {"optim_wrapper.paramwise_cfg": dict(custom_keys=dict(backbone=dict(lr_mult=0)))}
    steps = moved(watched(data, "yolov11", frozen, weights="start.pth"), start)
    assert {name.split(".")[0] for name, step in steps.items() if step} == {"neck", "bbox_head"}


def test_stock_accumulation_and_a_stock_wrapper(data):
    assert watched(data, options={"optim_wrapper.accumulative_counts": 3}, steps=6).optim_wrapper.updates == 2
    stock = dict(_delete_=True, type="OptimWrapper", optimizer=dict(type="AdamW", lr=1e-3))
    runner = mmuav.train("kestrel_n", data, steps=2, options={"optim_wrapper": stock}).runner
    assert type(runner.optim_wrapper.optimizer) is torch.optim.AdamW and runner.optim_wrapper.inner_count == 2


@both_recipes
def test_a_stock_sampler_picks_the_images(data, recipe, monkeypatch):
    from mmuav.datasets.base import TrainingDataset

    seen, samples = [], TrainingDataset.samples
    monkeypatch.setattr(
        TrainingDataset, "samples", lambda self, request: seen.extend(request.indices) or samples(self, request)
    )
    watched(data, recipe, {"train_dataloader.sampler": dict(type="DefaultSampler", shuffle=False)}, steps=7)
    assert seen == [*range(24), *range(4)]
    for sampler in ("InfiniteSampler", "ClassAwareSampler"):
        seen.clear()
        watched(data, recipe, {"train_dataloader.sampler": dict(type=sampler)}, steps=7)
        assert len(seen) == 28 and seen[:4] != seen[24:]
    assert not [index for index in seen if index % 8 == 7]  # no class has the images without objects


@pytest.mark.parametrize("kind", ["mmengine.CheckpointHook", "CheckpointHook"])
def test_upstreams_hooks_keep_their_contract(data, kind, capsys):
    hooks = dict(
        checkpoint=dict(type=kind, interval=2, save_best="mAP", rule="greater"),
        logger=dict(type="LoggerHook", interval=3),
    )
    ema = [dict(type="EMAHook", ema_type="ExpMomentumEMA", momentum=0.01, update_buffers=True, priority=49)]
    options = {"default_hooks": hooks, "custom_hooks": ema, "train_cfg.val_interval": 2}
    whole = quick_run(data, options=options, epochs=4, work_dir="run")
    saved = {name: read_checkpoint(f"run/{name}")["meta"] for name in os.listdir("run") if name.startswith("epoch_")}
    assert {name: (meta["epoch"], meta["iter"]) for name, meta in saved.items()} == {
        "epoch_2.pth": (2, 12),
        "epoch_4.pth": (4, 24),
    }
    assert "Epoch(train) [4][6/6]" in (log := capsys.readouterr().out) and "loss_bbox: " in log
    assert whole.checkpoint.name == "best.pth" and [name for name in os.listdir("run") if name.startswith("best_mAP")]
    mmuav.train("kestrel_n", resume="run/epoch_2.pth", work_dir="again")
    ends = [read_checkpoint(f"{folder}/epoch_4.pth")["state_dict"] for folder in ("run", "again")]
    torch.testing.assert_close(*ends, rtol=0, atol=0)


def test_hooks_that_stop_a_run_and_switch_its_pipeline(data, plain):
    hooks = [
        dict(type="EarlyStoppingHook", monitor="mAP", rule="greater", patience=1, min_delta=2.0),
        dict(type="PipelineSwitchHook", switch_epoch=1, switch_pipeline=[dict(type="Resize", scale=(32, 32))]),
        dict(type="Watch"),
    ]
    runner = quick_run(data, "yolov11", {"custom_hooks": hooks}, epochs=9).runner
    assert [images.shape[3] for images, _ in runner.batches] == [64] * 6 + [32] * 6


def test_a_stock_metric_picks_the_best_checkpoint(data):
    evaluator = dict(_delete_=True, type="CocoMetric")
    assert "bbox_mAP_50" in quick_run(data, options={"val_evaluator": evaluator}).metrics


def test_resnet_under_the_rsb_neck_needs_no_channels(data):
    options = {"model.backbone": SMALL_RESNET, "framing.size": 64, "train_dataloader.batch_size": 4}
    runner = mmuav.train(
        "rsb_yolov11", data, steps=1, options=options | {"default_hooks.watch": dict(type="Watch")}
    ).runner
    assert runner.model.bbox_head.strides == [4, 8, 16, 32] and runner.losses[0]["loss_bbox"] > 0


@both_recipes
def test_a_pretrained_upstream_backbone_brings_its_mean_and_std(data, recipe):
    from mmdet.models import ResNet

    torch.save(weights := ResNet(18, base_channels=8, stem_channels=8).state_dict(), "resnet.pth")
    backbone = dict(SMALL_RESNET, frozen_stages=1, init_cfg=dict(type="Pretrained", checkpoint="resnet.pth"))
    result = quick_run(data, recipe, {"model.backbone": backbone})
    os.remove("resnet.pth")
    model, spec = restore_model(result.checkpoint)
    torch.testing.assert_close(model.backbone.conv1.weight, weights["conv1.weight"])
    assert dict(mean=list(spec.mean), std=list(spec.std)) == IMAGENET
    assert_deploys_alike(result, data)


@both_recipes
def test_a_timm_backbone(data, recipe):
    timm = pytest.importorskip("timm")
    torch.save(weights := timm.create_model("test_resnet").state_dict(), "timm.pth")
    backbone = dict(_delete_=True, type="mmuav.TimmBackbone", model_name="test_resnet", pretrained="timm.pth")
    options = {"model.backbone": backbone, "optim_wrapper.paramwise_cfg.custom_keys.backbone.lr_mult": 0}
    result, afresh = quick_run(data, recipe, options), quick_run(data, recipe, options, weights="none")
    os.remove("timm.pth")
    first = [restore_model(run.checkpoint)[0].backbone.body.conv1[0].weight for run in (result, afresh)]
    assert [torch.allclose(weight, weights["conv1.0.weight"]) for weight in first] == [True, False]
    assert result.runner.spec.mean == [127.5] * 3 and result.runner.model.bbox_head.strides == [4, 8, 16, 32]
    assert_deploys_alike(result, data)


def test_an_mmyolo_backbone_and_a_stock_neck_and_preprocessor(data):
    options = {
        "model.backbone": dict(_delete_=True, type="YOLOv8CSPDarknet", widen_factor=0.125, deepen_factor=0.33),
        "model.neck": dict(_delete_=True, type="FPN", out_channels=16, num_outs=4),
        "model.data_preprocessor": dict(
            type="DetDataPreprocessor", pad_size_divisor=32, mean=[9, 99, 199], std=[9, 30, 90]
        ),
    }
    result = quick_run(data, options=options)
    assert result.runner.model.bbox_head.strides == [8, 16, 32, 64] and not result.runner.spec.bgr_to_rgb
    assert_deploys_alike(result, data)


@pytest.mark.parametrize("preprocessor", [IMAGENET, dict(std=[50, 100, 200])], ids=["centred", "folded"])
def test_a_mean_and_std_travel_into_every_back_end_and_into_fine_tuning(data, preprocessor):
    result = quick_run(data, options={"model.data_preprocessor": preprocessor})
    assert_deploys_alike(result, data)
    assert quick_run(data, weights=result.checkpoint).runner.spec.std == preprocessor["std"]


@both_recipes
def test_stock_parts_together_resume_and_deploy(data, recipe):
    options = {
        "model.bbox_head.loss_bbox": dict(type="mmuav.WiseIoULoss"),
        "model.bbox_head.loss_cls": dict(type="mmdet.QualityFocalLoss"),
        "model.train_cfg": dict(assigner=dict(type="mmyolo.BatchTaskAlignedAssigner")),
        "train_dataloader.dataset.pipeline": [dict(type="mmdet.RandomFlip", prob=0.5), dict(type="mmuav.Fog")],
        "train_dataloader.sampler": dict(type="DefaultSampler"),
        "param_scheduler": [dict(type="MultiStepLR", by_epoch=False, milestones=[3], gamma=0.5)],
        "optim_wrapper.optimizer": dict(_delete_=True, type="AdamW", lr=0.01),
        "optim_wrapper.clip_grad": dict(_delete_=True, type="value", clip_value=1.0),
        "default_hooks.logger": dict(type="LoggerHook"),
    }
    quick_run(data, recipe, options, work_dir="run")
    result = mmuav.train(recipe, work_dir="run", resume=True, steps=4)
    assert result.runner.iter == 4 and result.runner.optim_wrapper.param_groups[0]["lr"] == pytest.approx(0.005)
    assert_deploys_alike(result, data)


def test_weights_that_fit_nothing_are_refused(data, tmp_path):
    torch.save({"other.weight": torch.ones(1)}, "wrong.pth")
    backbone = dict(SMALL_RESNET, init_cfg=dict(type="Pretrained", checkpoint=str(tmp_path / "wrong.pth")))
    with pytest.raises(UserError, match="no weight in its checkpoint fits"):
        quick_run(data, options={"model.backbone": backbone})


def test_an_upstream_detector_has_zooms_under_the_fast_recipe(data, tmp_path):
    bases = ["_base_/models/yolov8n.py", "_base_/datasets/any.py", "_base_/schedules/fast.py"]
    config = write(tmp_path / "fast.py", f"_base_ = {[f'mmuav::{base}' for base in bases]}")
    result = mmuav.train(config, data, steps=1, options=RECIPES["kestrel_n"] | {"model.test_cfg.score_thr": 0.0})
    detector = mmuav.Detector(result.checkpoint, 0.0, size=0)
    sides = np.diff(detector.backend(sky(640, 640), 0.0)[0].reshape(-1, 2, 2), axis=1).max((1, 2))
    # An untrained head's boxes are 15 strides long, so only a zoom gives one past 480 px.
    assert result.runner.spec.zooms == [1, 4] and sides.max() > 500
    assert mmuav.test(result.checkpoint, data).metrics["mAP_50"] == pytest.approx(result.metrics["mAP_50"], abs=1e-3)
