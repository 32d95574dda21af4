"""The recipes of docs/extending.md, as they are written there."""

import os
import runpy
import sys
from pathlib import Path

import pytest
import torch
from helpers import RECIPES, ROOT, documented_files, lines, mmuav, refusal, tool, write

from mmuav import train
from mmuav.checkpoints.format import read_checkpoint
from mmuav.registry import MODELS

pytestmark = pytest.mark.filterwarnings("ignore")
FILES = documented_files()
WHOLE_FILES = ("base.py", "my_blocks.py", "my_model.py", "run.py", "retinanet.py")
UNSCORED = dict.fromkeys(["val_dataloader", "val_cfg", "val_evaluator"])


def run_recipe(data, folder, text="", **flags):
    config = write(folder / "recipe.py", FILES["base.py"] + text)
    options = RECIPES["kestrel_n"] | {"optim_wrapper.precision": "fp32"} | ({} if "Hook" in text else UNSCORED)
    return train(config, data, work_dir=folder, options=options, weights="none", **flags).runner


def weights_of(runner):
    return torch.cat([weight.flatten() for weight in runner.model.parameters()])


@pytest.fixture(scope="module")
def base_weights(data, tmp_path_factory):
    return weights_of(run_recipe(data, tmp_path_factory.mktemp("base"), steps=2))


def test_every_block_is_named_and_the_base_repeats(data, tmp_path, base_weights):
    assert len(FILES) == (ROOT / "docs/extending.md").read_text().count("```python")
    assert torch.equal(weights_of(run_recipe(data, tmp_path, steps=2)), base_weights)


@pytest.mark.parametrize("name", [name for name in FILES if name not in (*WHOLE_FILES, "hooks.py")])
def test_a_recipe_changes_what_is_learnt(data, tmp_path, base_weights, name):
    runner = run_recipe(data, tmp_path, FILES[name], steps=2)
    assert runner.optim_wrapper.updates == 2 and runner.model.bbox_head.strides == [8, 16]
    assert not torch.equal(weights_of(runner), base_weights)


def test_the_hooks_recipe(data, tmp_path):
    hooks = {type(hook).__name__ for hook in run_recipe(data, tmp_path, FILES["hooks.py"], steps=1).hooks}
    assert hooks >= {"LoggerHook", "EarlyStoppingHook", "EMAHook", "MiningHook"}
    assert {path.name for path in tmp_path.glob("*.pth")} == {"best.pth", "last.pth", "epoch_1.pth"}


def test_the_stock_runner_recipe(data, tmp_path):
    os.symlink(data, "DATA")
    write(tmp_path / "base.py", FILES["base.py"])
    runpy.run_path(write(tmp_path / "run.py", FILES["run.py"]))
    assert read_checkpoint("run")["meta"]["epoch"] == 1


def forget_my_blocks():
    sys.modules.pop("my_blocks", None)
    MODELS.module_dict.pop("Gate", None)


def test_a_module_of_ones_own_loads_in_every_command(data, tmp_path, monkeypatch, request):
    """Each command starts as a new process would, with the module neither imported nor on any path."""
    request.addfinalizer(forget_my_blocks)
    module, config = (write(tmp_path / "mine" / name, FILES[name]) for name in ("my_blocks.py", "my_model.py"))

    def afresh(command, *args, python_path=""):
        forget_my_blocks()
        with monkeypatch.context() as patch:
            patch.setattr(sys, "path", [*sys.path, *filter(None, [python_path])])
            patch.setenv("PYTHONPATH", python_path)
            return command(*args)

    image, named = data / "images/val/000.png", ["--custom-imports", module]
    small = ["--cfg-options", "train_dataloader.batch_size=2", "model.test_cfg.zooms=[1]", "framing.size=64"]
    afresh(mmuav, "train", config, "--data", data, "--work-dir", "run", "--steps", 1, *small)
    assert any(key.endswith("weigh.weight") for key in read_checkpoint("run")["state_dict"])
    assert "my_blocks: pass --custom-imports" in afresh(refusal, "detect", image, "--model", "run", "--out", "no")

    afresh(mmuav, "browse", config, "--data", data, "--output-dir", "fed", "--count", 1, "--not-show")
    afresh(tool, "analysis_tools/get_flops.py", config, "--shape", 64, 64)
    timed = ["--task", "inference", "--checkpoint", "run", "--max-iter", 1, "--num-warmup", 0, "--work-dir", "timed"]
    afresh(tool, "analysis_tools/benchmark.py", config, "--data", data, *timed)
    afresh(mmuav, "test", "run", "--data", data, "--out", "report", *named)
    afresh(mmuav, "heatmap", "run", image, "--out", "heat", *named)
    afresh(mmuav, "export", "run", "--out", "model.onnx", *named)
    written = ("fed/train_0000.jpg", "timed/benchmark.json", "report/metrics.json", "heat/000_heat.jpg")
    assert all(map(os.path.exists, written))

    detect = ["detect", image, "--score-thr", 0, "--no-draw", "--out"]
    afresh(mmuav, *detect, "named", "--model", "run", *named)
    afresh(mmuav, *detect, "on_path", "--model", "run", python_path=str(module.parent))
    afresh(mmuav, *detect, "exported", "--model", "model.onnx", "--backend", "onnxruntime")
    best = [
        lines(Path(out, "detections.jsonl"))[0]["detections"][0]["score"] for out in ("named", "on_path", "exported")
    ]
    assert best == pytest.approx([best[0]] * 3, abs=1e-3)
