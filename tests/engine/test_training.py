import errno
import json
import os
import signal
import time

import pytest
import torch
from helpers import CLASSES, SMALL_MODEL, TINY, make_dataset, mmuav, quick_run, refusal, start, tool, write

from mmuav import Detector
from mmuav.apis.training import train
from mmuav.checkpoints.format import read_checkpoint
from mmuav.cli.common import parse_options
from mmuav.engine.config import load_config
from mmuav.engine.hooks import ProgressHook
from mmuav.engine.work_dir import claim
from mmuav.errors import UserError
from mmuav.interrupts import Interrupted

PAPER = ["framing.size=64", "train_dataloader.batch_size=8", "train_cfg.max_epochs=4", "train_cfg.final_epochs=1"]
FAST = [*TINY, "train_dataloader.dataset.crops_per_image=1", "train_cfg.max_epochs=4", "train_cfg.val_interval=1"]


def run(name, data, folder, options, resume=False):
    small = {f"model.{key}": value for key, value in SMALL_MODEL.items()} if name == "yolov11" else {}
    return train(name, data, work_dir=folder, resume=resume, options=small | parse_options(options)).runner


def at_step(monkeypatch, step, action):
    original = ProgressHook.after_train_step

    def after_train_step(self, runner):
        original(self, runner)
        if runner.iter == step:
            action(runner)

    monkeypatch.setattr(ProgressHook, "after_train_step", after_train_step)


def comparable(folder):
    checkpoint = torch.load(f"{folder}/last.pth", weights_only=True)
    training = checkpoint["training"]
    loop = {key: training["loop"][key] for key in ("epoch_start", "best_score", "best_iter", "hard_negatives")}
    groups = [(group["lr"], group.get("momentum")) for group in training["optimizer"]["optimizer"]["param_groups"]]
    tensors = (checkpoint["state_dict"], checkpoint["ema_state_dict"], training["optimizer"]["optimizer"]["state"])
    return (loop, groups, training["optimizer"]["counts"]), tensors


@pytest.mark.parametrize(("name", "options", "step"), [("yolov11", PAPER, 6), ("kestrel_n", FAST, 9)])
def test_stopping_and_resuming_changes_nothing(data, monkeypatch, name, options, step):
    run(name, data, "whole", options)
    at_step(monkeypatch, step, lambda runner: signal.raise_signal(signal.SIGINT))
    with pytest.raises(Interrupted, match=f"step {step} and saved"):
        run(name, data, "parts", options)
    run(name, data, "parts", options, resume=True)
    (facts, tensors), (resumed_facts, resumed_tensors) = comparable("whole"), comparable("parts")
    assert resumed_facts == facts
    torch.testing.assert_close(resumed_tensors, tensors, rtol=0, atol=0)


def test_the_schedule_is_the_papers(data):
    config = load_config("rsb_yolov11")
    assert (config.train_cfg.max_epochs, config.train_cfg.patience, config.train_dataloader.batch_size) == (350, 50, 16)
    runner = run("yolov11", data, "run", ["framing.size=32", "train_cfg.max_iters=1"])
    loop, hook, wrapper = runner.train_loop, runner.hooks[0], runner.optim_wrapper
    loop.epoch_iters, loop._steps, loop.state.epoch_start, seen = 600, 210_000, 0, []
    for step in (0, 1799, 105_000, 209_999):
        loop._iter, loop.state.progress = step, step / loop.max_iters
        hook.before_train_iter(runner, 0)
        matrix, _, bias = wrapper.optimizer.param_groups
        seen.append((matrix["lr"], bias["lr"], matrix["momentum"], wrapper.summed_batches))
    expected = [(0, 0.1, 0.8, 1), (0.01, 0.01, 0.937, 4), (0.00505, 0.00505, 0.937, 4), (1e-4, 1e-4, 0.937, 4)]
    assert seen == [pytest.approx(row, abs=1e-4) for row in expected]
    assert [group["weight_decay"] for group in wrapper.optimizer.param_groups] == [5e-4, 0, 0]
    assert [loop._request(epoch * 600, None).final for epoch in (339, 340)] == [False, True]


def test_patience_counts_epochs(data):
    stuck = [*FAST, "optim_wrapper.optimizer.lr=0.0", "train_cfg.max_epochs=5", "train_cfg.patience=2"]
    runner = run("kestrel_n", data, "run", [*stuck, "model.test_cfg.score_thr=0.9"])
    assert runner.epoch == 5  # with no hit yet, there is no best score to be patient about
    state = runner.train_loop.state
    state.best_iter = runner.iter - 2 * runner.train_loop.epoch_iters
    assert runner.train_loop._out_of_patience()
    state.best_iter += 1
    assert not runner.train_loop._out_of_patience()


def test_it_learns_and_scores_the_averaged_weights(trained, once):
    best, last = (read_checkpoint(trained / name) for name in ("best.pth", "last.pth"))
    assert best["meta"]["dataset_meta"]["classes"] == CLASSES and "training" not in best
    key = "backbone.stem.conv.weight"
    assert not torch.equal(last["state_dict"][key], last["ema_state_dict"][f"module.{key}"])
    data = once("more_data", None)
    mmuav("test", trained, "--data", data, "--out", "direct")
    tool(
        "test.py", "kestrel_n", trained, "--data", data, "--work-dir", "runner", "--show-dir", "drawn", "--out", "p.pkl"
    )
    direct, through_runner = (json.loads(open(f"{out}/metrics.json").read()) for out in ("direct", "runner"))  # noqa: SIM115
    assert direct["mAP_50"] > 0.9
    assert direct["mAP"] == pytest.approx(last["training"]["loop"]["best_score"], abs=1e-3)
    assert direct["mAP"] == pytest.approx(through_runner["mAP"], abs=1e-3)
    assert len(os.listdir("runner/drawn")) == 16 and os.path.exists("p.pkl") and (trained / "curves.png").exists()


def test_a_run_never_overwrites_another(data, trained, tmp_path):
    assert "--resume" in refusal("train", "kestrel_n", "--data", data, "--work-dir", trained)
    with claim(tmp_path / "busy", False):
        assert "another run" in refusal("train", "kestrel_n", "--data", data, "--work-dir", "busy", "--resume")
    for _ in range(2):
        mmuav("train", "kestrel_n", "--data", data, "--steps", 1, "--cfg-options", *TINY)
    assert sorted(os.listdir("work_dirs")) == ["kestrel_n", "kestrel_n_2"]


def test_a_full_disk_keeps_the_last_checkpoint(data, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    command = ["train", "kestrel_n", "--data", data, "--work-dir", "run", "--cfg-options", *FAST]
    with monkeypatch.context() as patch:
        at_step(patch, 8, lambda runner: patch.setattr(os, "fsync", full))
        assert ".pth: No space left on device" in refusal(*command)
    assert read_checkpoint("run/last.pth")["meta"]["iter"] == 6
    mmuav(*command, "--resume")
    assert read_checkpoint("run/last.pth")["meta"]["iter"] == 24
    assert not [name for name in os.listdir("run") if "partial" in name]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_run_resumes_with_its_data_and_length(data, number, tmp_path):
    options = [
        "--work-dir",
        "run",
        "--cfg-options",
        *FAST,
        "train_dataloader.num_workers=1",
        "train_cfg.val_interval=9",
    ]
    process = start("train", "kestrel_n", "--data", data, "--steps", 90, *options, start_new_session=True)
    while not (tmp_path / "run/last.pth").exists() and process.poll() is None:
        time.sleep(0.02)
    os.killpg(process.pid, number)
    output = process.communicate(timeout=60)[0]
    assert process.returncode == (143 if number == signal.SIGTERM else -9) and "Traceback" not in output, output
    step = read_checkpoint("run/last.pth")["meta"]["iter"]
    assert 0 < step < 90 and (number == signal.SIGKILL or f"Stopped at step {step} " in output)
    mmuav("train", "kestrel_n", "--resume", *(option for option in options if "max_epochs" not in option))
    assert read_checkpoint("run/last.pth")["meta"]["iter"] == 90


def test_lasting_nan_stops_and_keeps_the_last_good_checkpoint(data, monkeypatch):
    at_step(
        monkeypatch, 7, lambda runner: runner.model.neck.register_forward_hook(lambda m, i, out: [x / 0 for x in out])
    )
    with pytest.raises(UserError, match="not finite 10 times"):
        run("kestrel_n", data, "run", FAST)
    checkpoint = read_checkpoint("run/last.pth")
    assert checkpoint["meta"]["iter"] == 6 and all(x.isfinite().all() for x in checkpoint["state_dict"].values())


@pytest.mark.parametrize(("precision", "steps", "updates"), [("bf16", 2, 2), ("fp16", 8, 4)])
def test_mixed_precision_takes_steps(data, precision, steps, updates):
    """fp16 skips steps until its loss scale has settled."""
    runner = quick_run(data, options={"optim_wrapper.precision": precision}, steps=steps).runner
    assert runner.optim_wrapper.updates >= updates


def test_minutes_run_the_whole_schedule(data, monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr(time, "time", lambda: 1e9 + 0.05 * next(ticks))
    runner = run("kestrel_n", data, "run", [*FAST, "train_cfg.minutes=0.5"])
    state = runner.train_loop.state
    assert state.progress == 1 and 25 < state.seconds <= 30 and "mAP" in state.history[-1]
    assert runner.optim_wrapper.param_groups[0]["lr"] < 0.05 * runner.cfg.optim_wrapper.optimizer.lr


def test_fine_tuning_on_other_classes_keeps_their_names_as_text(trained, tmp_path):
    names = ["{{ $HOME:x }}", 'it\'s "a" 鸟', "drone"]
    data = make_dataset(tmp_path / "data", classes=names)
    assert "--class-map" in refusal("train", "kestrel_n", "--data", data, "--resume", trained / "last.pth")
    mmuav("train", "kestrel_n", "--data", data, "--weights", trained, "--steps", 1, "--work-dir", "run")
    written = load_config("run/config.py").test_dataloader.dataset.metainfo.classes
    assert Detector("run").classes == written == [*names, "bird"]  # which the starting weights go on teaching


def test_mistakes_are_named(data, tmp_path):
    assert "UAV-AWID" in refusal("train", "rsb_yolov11")
    assert "kestrel_n" in refusal("train", "kestrel")
    assert "--data" in refusal("train", "kestrel_n")
    assert "nowhere" in refusal("train", "kestrel_n", "--data", "nowhere")
    assert "broken.py" in refusal("train", write(tmp_path / "broken.py", "model = dict("))
    for length in ("--epochs", "--steps", "--minutes"):
        assert "above zero" in refusal("train", "kestrel_n", "--data", data, length, 0)
    assert "typo" in refusal("train", "kestrel_n", "--data", data, "--cfg-options", "model.neck.typo=1")


def test_measuring_tools(data, trained, capsys):
    tool("analysis_tools/get_flops.py", "yolov11")
    assert "6.37 G" in (output := capsys.readouterr().out) and "2,590,214" in output
    for task in (
        ["inference", "--checkpoint", trained, "--fuse-conv-bn"],
        ["dataloader"],
        ["dataset", "--dataset-type", "train"],
    ):
        tool(
            "analysis_tools/benchmark.py",
            "kestrel_n",
            "--data",
            data,
            "--max-iter",
            2,
            "--work-dir",
            ".",
            "--task",
            *task,
        )
        with open("benchmark.json") as stream:
            assert json.load(stream)["task"] == task[0]
