import os
import shutil
import subprocess
import sys

import pytest
import torch
from helpers import ROOT, write

from mmuav import Detector, train
from mmuav.errors import UserError
from mmuav.zoo import ASSETS


class Trap:
    def __reduce__(self):
        return os.makedirs, ("sprung",)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda meta: meta.update(extra=Trap()), "run pickled code"),
        (lambda meta: meta["model"].update(neck=dict(type="os.makedirs", name="sprung")), "no registry component"),
        (
            lambda meta: meta["model"].update(neck=dict(type="subprocess.Popen", args=["mkdir", "sprung"])),
            "no registry",
        ),
        (lambda meta: meta["model"]["neck"].update(_scope_="os"), "scope"),
        (lambda meta: meta.update(format_version=99), "newer mmuav"),
        (lambda meta: meta.pop("format_version"), "no format version"),
    ],
)
def test_refused_by_name(trained, change, message):
    checkpoint = torch.load(trained / "best.pth", weights_only=True)
    change(checkpoint["meta"])
    torch.save(checkpoint, "changed.pth")
    with pytest.raises(UserError, match=f"changed.pth.*{message}"):
        Detector("changed.pth")
    assert not os.path.exists("sprung")


@pytest.mark.parametrize("name", ["model.pth", "model.onnx", "model.xml"])
@pytest.mark.parametrize("length", [0, 5000])
def test_a_damaged_model_is_named(trained, tmp_path, name, length):
    with pytest.raises(UserError, match=name):
        Detector(write(tmp_path / name, (trained / "best.pth").read_bytes()[:length]))


@pytest.mark.parametrize("name", ["model.pth", "model.onnx"])
def test_files_of_format_version_1_still_give_their_boxes(name):
    detector = Detector(ROOT / "tests/released/v1" / name)
    found = detector(ASSETS / "sample/images/val/V_DRONE_108_076.jpg")
    assert found.boxes[0] == pytest.approx([366.9, 116.3, 406.5, 145.1], abs=1.5)
    assert (detector.classes[found.labels[0]], found.scores[0]) == ("drone", pytest.approx(0.54, abs=0.05))


@pytest.fixture
def old_run(tmp_path):
    """A work directory from 0.2.0, stopped at step 297 of 300 on the `data` fixture. Its config has two keys that
    version passed over: `nms.type="soft_nms"` and `train_cfg.assigner`."""
    run = shutil.copytree(ROOT / "tests/released/v1/run", tmp_path / "run")
    (run / "config.txt").rename(run / "config.py")
    return run


def test_a_version_1_run_opens_with_its_spec(old_run, data):
    detector = Detector(old_run)
    found = detector(data / "images/val/000.png")
    assert found.boxes[0] == pytest.approx([18.4795, 55.8926, 38.1457, 76.9889], abs=0.01)
    assert found.scores[0] == pytest.approx(0.81085, abs=1e-4)
    spec = detector.backend.spec
    assert (spec.size, spec.zooms, spec.largest, spec.iou_thr, spec.score_thr) == (160, [1, 4], 72, 0.5, 0.25)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("own_config", [False, True])
def test_a_version_1_run_resumes_whole(old_run, data, own_config):
    before = torch.load(old_run / "last.pth")
    options = {"train_dataloader.batch_size": 4, "train_dataloader.dataset.crops_per_image": 1}
    options |= {"optim_wrapper.optimizer.lr": 0.01, "model.test_cfg.nms.type": "nms", "model.train_cfg": None}
    config = old_run / "config.py" if own_config else "kestrel_n"
    result = train(config, data, work_dir=old_run, resume=True, options=options)
    after = torch.load(old_run / "last.pth")
    assert (after["meta"]["format_version"], after["meta"]["iter"], after["meta"]["epoch"]) == (2, 300, 50)
    assert after["ema_state_dict"]["steps"] == 300 and result.runner.optim_wrapper.updates == 300
    assert after["training"]["loop"]["history"][:1] == before["training"]["loop"]["history"][:1]
    # Three steps at the end of the schedule move little, so each set of weights must have gone to its own place.
    key = "backbone.stem.conv.weight"
    raw, averaged = before["training"]["weights"][key], before["state_dict"][key]
    assert (after["ema_state_dict"][f"module.{key}"] - raw).abs().max() < 2e-3
    assert (after["state_dict"][key] - averaged).abs().max() < 2e-3
    assert result.runner.train_loop.state.validations[-1]["mAP_50"] > 0.6


def test_a_stored_run_may_not_name_code_or_import_it(trained, data, tmp_path, monkeypatch):
    checkpoint = torch.load(trained / "last.pth")
    write(tmp_path / "trap.py", "import os; os.makedirs('sprung')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.syspath_prepend(tmp_path)
    checkpoint["meta"]["custom_imports"] = checkpoint["training"]["config"]["custom_imports"] = dict(imports=["trap"])
    checkpoint["training"]["config"]["custom_hooks"].append(dict(type="os.makedirs", name="sprung"))
    torch.save(checkpoint, "changed.pth")
    assert Detector("changed.pth").classes == ["drone", "bird"]
    with pytest.raises(UserError, match="no registry component"):
        train("kestrel_n", data, resume="changed.pth")
    assert not os.path.exists("sprung")


def test_loading_a_model_changes_nothing_else_in_a_program(trained):
    code = """
import ctypes, os, sys, cv2, numpy, torch
def state():
    return dict(os.environ), torch.get_num_threads(), cv2.getNumThreads(), torch.get_rng_state().tolist()
class Watched(ctypes.CDLL):
    def __getattr__(self, name):
        assert name != "mallopt"
        return super().__getattr__(name)
before, ctypes.CDLL = state(), Watched
import mmuav
mmuav.Detector(sys.argv[1])(numpy.zeros((64, 64, 3), "uint8"))
assert state() == before, set(os.environ.items()) - set(before[0].items())
"""
    environment = {key: value for key, value in os.environ.items() if key != "THP_MEM_ALLOC_ENABLE"}
    subprocess.run([sys.executable, "-c", code, trained], check=True, env=environment)
