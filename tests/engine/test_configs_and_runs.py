"""Configs that must not be half obeyed, and runs that must stay what they were."""

import json
import os
import runpy
import shutil
import signal
import sys
from pathlib import Path

import pytest
import torch
from helpers import RECIPES, ROOT, TINY, make_dataset, mmuav, quick_run, refusal, write
from mmengine.config import Config
from mmengine.runner import Runner

import mmuav as package
from mmuav.checkpoints.format import read_checkpoint
from mmuav.engine.config import carry_changes, load_config
from mmuav.engine.hooks import ProgressHook
from mmuav.errors import UserError
from mmuav.interrupts import Interrupted

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize(
    ("key", "value", "named"),
    [
        ("model.test_cfg.nms.type", "soft_nms", "soft_nms"),
        ("model.test_cfg.min_bbox_size", 4, "model.test_cfg.min_bbox_size"),
        ("model.test_cfg.zooms", [1, 3, 4], "zooms"),
        ("model.train_cfg.sampler", dict(type="PseudoSampler"), "model.train_cfg.sampler"),
        (
            "model.train_cfg.assigner",
            dict(type="HungarianAssigner", match_costs=[dict(type="BBoxL1Cost")]),
            "Hungarian",
        ),
        ("model.bbox_head.loss_cls", dict(type="CrossEntropyLoss", use_sigmoid=False), "use_sigmoid"),
        ("model.bbox_head.loss_cls", dict(type="GHMC"), "GHMC"),
        ("model.bbox_head.loss_bbox.type", "NoSuchLoss", "NoSuchLoss"),
        ("model.data_preprocessor", dict(type="DetDataPreprocessor", pad_mask=True), "pad_mask"),
        ("train_pipeline", [dict(type="RandomFlip", prob=1.0)], "train_dataloader.dataset.pipeline"),
        ("train_dataloader.batch_sampler", dict(type="AspectRatioBatchSampler"), "train_dataloader.batch_sampler"),
        ("train_dataloader.dataset.pipeline", [dict(type="Normalize", mean=[1] * 3, std=[1] * 3)], "Normalize"),
        ("train_dataloader.dataset.pipeline", [dict(type="mmyolo.Mosaic")], "Mosaic"),
        ("train_dataloader.dataset.typo", 1, "typo"),
        ("val_dataloader.typo", 1, "typo"),
        ("val_evaluator.typo", 1, "typo"),
        ("train_cfg", dict(_delete_=True, type="IterBasedTrainLoop", max_iters=1), "train_cfg.type"),
        ("train_cfg.typo", 1, "typo"),
        ("optim_wrapper.paramwise_cfg.norm_decay", 0, "norm_decay_mult"),
        ("optim_wrapper.paramwise_cfg.custom_keys.bakbone.lr_mult", 0, "bakbone"),
        ("optim_wrapper.clip_grad", dict(type="value", clip_value=1.0), "max_norm.*_delete_"),
        ("param_schedulers", [], "Did you mean param_scheduler"),
        ("log_processor.window_size", 5, "log_processor"),
        ("default_hooks.checkpoint.typo", 5, "typo"),
        ("max_epochs", 3, "max_epochs"),
        ("data.path", "x", "data.path"),
        ("framing.sise", 64, "framing.sise"),
        ("env_cfg.cudnn", True, "env_cfg.cudnn"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_key_that_cannot_act_stops_the_run_by_name(data, key, value, named):
    with pytest.raises(UserError, match=named):
        quick_run(data, options={key: value})


def test_a_files_variables_must_be_used(data, tmp_path):
    def train(*lines):
        config = write(tmp_path / "mine.py", "\n".join(['_base_ = "mmuav::kestrel/kestrel_n.py"', *lines]))
        return package.train(config, data, steps=1, options=RECIPES["kestrel_n"])

    pipeline = 'train_pipeline = [dict(type="RandomFlip", prob=0.5)]'
    for unused in (pipeline, "rate = 0.1  # the rate", 'test_pipeline = [dict(type="Resize", scale=(9, 9))]'):
        with pytest.raises(UserError, match=f"Nothing reads the config key {unused.split()[0]}"):
            train(unused)
    uses = [
        "train_dataloader = dict(dataset=dict(pipeline=train_pipeline))",
        "optim_wrapper = dict(optimizer=dict(lr=rate))",
    ]
    assert train(pipeline, "rate = 0.1", *uses).runner.optim_wrapper.defaults["lr"] == 0.1


def test_a_datasets_type_may_be_bare_or_a_subclass(data):
    from mmuav.datasets.crops import CropDataset
    from mmuav.registry import DATASETS

    DATASETS.register_module("MyCrops", force=True, module=type("MyCrops", (CropDataset,), {}))
    specs = [
        quick_run(data, options={"train_dataloader.dataset.type": name}).runner.spec
        for name in ("CropDataset", "MyCrops")
    ]
    assert [(spec.size, spec.zooms) for spec in specs] == [(160, [1, 4])] * 2


def stopped_run(data, monkeypatch, options=None, step=8, **flags):
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(
            ProgressHook,
            "after_train_step",
            lambda _, runner: runner.iter == step and signal.raise_signal(signal.SIGINT),
        )
        quick_run(data, options={"train_cfg.val_interval": 1, **(options or {})}, work_dir="run", epochs=3, **flags)


def test_a_plain_resume_is_the_runs_own_config_and_options_still_win(data, monkeypatch):
    stopped_run(data, monkeypatch, {"framing.size": 96})
    runner = package.train("kestrel_n", work_dir="run", resume=True).runner
    assert (runner.spec.size, runner.iter, runner.train_loop.batch_size) == (96, 18, 4)
    assert load_config("run/config.py").framing.size == 96
    assert package.train("kestrel_n", work_dir="run", resume=True, epochs=4).runner.iter == 24


def test_edits_and_options_are_carried_onto_the_stored_config():
    file = dict(a=dict(type="A", x=1, y=2), b=1, c=1)
    stored = dict(a=dict(type="A", x=5, y=2, fitted=3), b=2, c=1)
    assert carry_changes(file, file, stored) == stored
    assert carry_changes(file, dict(a=dict(type="A", x=1, y=7), b=1), stored) == dict(a=dict(stored["a"], y=7), b=2)
    assert carry_changes(file, file | dict(a=dict(type="B")), stored)["a"] == dict(type="B")


def test_resuming_on_other_images_says_what_starts_again(data, monkeypatch, tmp_path, capsys):
    stopped_run(data, monkeypatch, {"custom_hooks": [dict(type="MiningHook", min_score=0)]})
    checkpoint = torch.load("run/last.pth")
    assert max(place[0] for place in checkpoint["training"]["loop"]["hard_negatives"]) >= 8
    checkpoint["training"]["loop"]["best_score"] = 0.99
    torch.save(checkpoint, "run/last.pth")
    result = package.train("kestrel_n", make_dataset(tmp_path / "fewer", 8, 5), work_dir="run", resume=True)
    log = capsys.readouterr().out
    assert "this epoch starts again" in log and "scores start again" in log
    assert (result.runner.epoch, result.runner.iter) == (3, 8 + 2 * 2) and result.metrics["iter"] > 8
    assert read_checkpoint("run/best_before_step_8.pth")["meta"]["iter"] == 6


def test_resuming_moved_data_or_nothing(data, monkeypatch, capsys):
    stopped_run(data, monkeypatch)
    package.train("kestrel_n", shutil.copytree(data, "moved"), work_dir="run", resume=True)
    assert "again" not in capsys.readouterr().out
    quick_run(data, work_dir="new", resume=True)
    assert "no checkpoint in new to resume, so this run starts afresh" in capsys.readouterr().out


def test_a_flag_beats_the_configs_length(data, tmp_path):
    config = write(
        tmp_path / "long.py", '_base_ = "mmuav::kestrel/kestrel_n.py"\ntrain_cfg = dict(max_iters=9000, minutes=9)'
    )
    assert package.train(config, data, epochs=1, options=RECIPES["kestrel_n"]).runner.iter == 6
    assert package.train(config, data, steps=2, options=RECIPES["kestrel_n"]).runner.iter == 2


def test_the_held_out_split_travels_with_the_model(tmp_path):
    data = make_dataset(tmp_path / "data", 30, 0)
    (data / "data.yaml").write_text("train: images/train\nnames: [drone, bird]")
    result = quick_run(data, split_seed=3)
    held = {record.path for record in result.runner.val_dataloader.dataset.records}
    assert held != {record.path for record in quick_run(data).runner.val_dataloader.dataset.records}
    shutil.copytree(make_dataset(tmp_path / "more", 0, 9, (200, 90)) / "images/val", data / "images/train/more")
    for model in (result.work_dir, package.export(result.work_dir, "model.onnx")):
        with pytest.MonkeyPatch.context() as patch:
            scored = []
            patch.setattr(
                "mmuav.evaluation.predictions.read_for_scoring",
                lambda r, seen=scored: seen.append(r.path) or torch.zeros(64, 64, 3).byte().numpy(),
            )
            package.test(model, data)
        assert set(scored) == held


def test_a_users_config_in_the_work_directory_is_kept(data, tmp_path):
    config = write(tmp_path / "exp/config.py", text := '_base_ = "mmuav::kestrel/kestrel_n.py"  # mine')
    curves = write(tmp_path / "exp/curves.png", "mine")
    package.train(config, data, work_dir="exp", steps=1, options=RECIPES["kestrel_n"])
    assert config.read_text() == text and load_config("exp/config_2.py").framing.size == 160
    assert curves.read_text() == "mine" and os.path.exists("exp/curves_2.png")


def test_labelled_video_is_thinned_unless_a_stride_is_given(data, monkeypatch):
    from mmuav.engine import fit

    strides, read = [], fit.read_corpus
    monkeypatch.setattr(fit, "read_corpus", lambda *args: strides.append(args[2]) or read(*args))
    quick_run(data)
    quick_run(data, frame_stride=1)
    assert strides == [None, 1]


def test_weights_of_another_model_are_refused(data, tmp_path):
    from helpers import random_checkpoint

    other = random_checkpoint("yolov11", tmp_path / "other.pth")
    assert "of another model: only" in refusal("train", "kestrel_n", "--data", data, "--weights", other)


def test_the_best_threshold_travels_and_is_the_default(trained, exported, once):
    metrics = package.test(trained, once("more_data", None)).metrics
    assert metrics["best_score_thr"] != 0.25 and metrics["at_score_thr"]["f1"] == pytest.approx(metrics["f1"])
    for model in (trained, exported):
        assert package.Detector(model).score_thr == pytest.approx(metrics["best_score_thr"], abs=1e-3)


def test_mmengines_own_runner_trains_and_tests_a_zoo_config(data):
    config = Config.fromfile(ROOT / "configs/kestrel/kestrel_n.py")
    config.merge_from_dict(
        {"data.paths": [str(data)], "work_dir": "run", "train_cfg.max_iters": 2, **RECIPES["kestrel_n"]}
    )
    runner = Runner.from_cfg(config)
    assert runner.train().bbox_head.num_classes == 2 and "mAP_50" in runner.test()
    assert package.Detector("run").classes == ["drone", "bird"]


def test_mmdetections_own_scripts(data, trained, tmp_path, monkeypatch, capsys):
    import mmdet

    def script(name, *args):
        monkeypatch.setattr(sys, "argv", [name, str(ROOT / "configs/kestrel/kestrel_n.py"), *map(str, args)])
        monkeypatch.setenv("LOCAL_RANK", "0")
        runpy.run_path(str(Path(mmdet.__file__).parent / ".mim/tools" / name), run_name="__main__")

    script("train.py", "--work-dir", "run", "--cfg-options", f"data.paths={data}", "train_cfg.max_iters=2", *TINY)
    script("train.py", "--work-dir", "run", "--resume", "--cfg-options", "train_cfg.max_iters=3")
    assert read_checkpoint("run/last.pth")["meta"]["iter"] == 3
    # The data has fewer classes than the model, and in the second case nothing to train on.
    drones = make_dataset(tmp_path / "drones", 3, 5, classes=["drone"])
    expected = package.test(trained, drones).metrics["mAP"]
    for _ in range(2):
        script("test.py", trained / "best.pth", "--out", "out.pkl", "--cfg-options", f"data.paths={drones}")
        assert f"mAP {expected:.4f}" in capsys.readouterr().out and expected > 0.3
        shutil.rmtree(drones / "labels/train", ignore_errors=True)


def test_the_python_calls_are_the_commands(trained, once, exported):
    data = once("more_data", None)
    mmuav("test", exported, "--data", data, "--out", "command")
    assert package.test(exported, data=data).metrics == json.loads(Path("command/metrics.json").read_text())
    assert os.listdir() == ["command"]


def test_bundled_weights_load_by_their_zoo_name(data):
    assert package.Detector("kestrel_n_sky").classes == package.Detector("kestrel_n_sky", backend="torch").classes
    assert package.train("kestrel_n", data, steps=1, weights="kestrel_n_sky").checkpoint.exists()


def test_kestrel_n_starts_from_the_bundled_weights_unless_told_not_to(data):
    key, options = "neck.mix.0.conv.weight", {"optim_wrapper.optimizer.lr": 0, "train_dataloader.batch_size": 2}
    for weights, expected in ((None, True), ("none", False)):
        run = package.train("kestrel_n", data, steps=1, weights=weights, options=options)
        own, bundled = (read_checkpoint(path)["state_dict"][key] for path in (run.checkpoint, "kestrel_n_sky"))
        assert own.allclose(bundled) == expected and run.runner.spec.classes == ["drone", "bird"]
