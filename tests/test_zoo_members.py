"""Whatever the model index lists does all that the commands offer. `make test-zoo` runs the slow ones too."""

from pathlib import Path

import numpy as np
import pytest
from helpers import make_dataset, put, refusal, sky
from jobs import run_job
from mmengine.hooks import Hook

import mmuav
from mmuav.apis.reproduce.run import compose
from mmuav.checkpoints.format import read_checkpoint
from mmuav.engine.config import config_text
from mmuav.zoo import find_config, zoo_entries

QUICK = ["yolov5s"]
NAMES = [pytest.param(x["Name"], marks=[pytest.mark.slow] * (x["Name"] not in QUICK)) for x in zoo_entries()]
SMALL = {"train_dataloader.batch_size": 4, "framing.size": 128}


def under(recipe, name):
    path = Path(f"{recipe}_{name}.py").resolve()
    path.write_text(config_text(compose(find_config(name), find_config(recipe), SMALL)))
    return path


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", NAMES)
def test_both_recipes_two_processes_resume_zooms_test_detect_and_export(name, tmp_path):
    data = make_dataset(tmp_path / "data", train=8, val=2, size=(128, 128))
    papers = mmuav.train(under("yolov11", name), data, steps=1, weights="none")
    assert "mAP_50" in papers.metrics

    fast, gently = under("kestrel_n", name), {"optim_wrapper.precision": "fp32"}
    codes, outputs = run_job(2, Hook(), fast, data, train=mmuav.train, steps=2, weights="none", options=gently)
    assert codes == [0, 0], outputs
    mmuav.train(fast, data, work_dir="run", steps=3, resume=True)
    assert read_checkpoint("run/last.pth")["meta"]["iter"] == 3
    assert mmuav.test("run", data).metrics["boxes"] == 2

    image, exported = put(sky(128, 128), [30, 40, 60, 70]), mmuav.export("run", "model.onnx")
    trained = mmuav.Detector("run", 0.0)
    assert len(trained.backend.spec.zooms) > 1
    expected = trained(image)
    for backend in ("onnxruntime", "openvino"):
        found = mmuav.Detector(exported, 0.0, backend=backend)(image)
        assert found.scores[0] == pytest.approx(expected.scores[0], abs=2e-3)
        assert np.abs(found.boxes - expected.boxes[0]).max(1).min() < 0.5
    larger = mmuav.Detector(exported, 0.0, size=0, backend="onnxruntime")(sky(200, 90))
    assert larger.boxes[:, 2].max() > 128
    if mmuav.Detector(exported, backend="onnxruntime").backend.spec.input_side:
        assert "TensorRT" in refusal("export", "run", "--format", "tensorrt", "--out", "engine.onnx")
    for path in [*tmp_path.rglob("*.pth"), exported]:
        path.unlink()  # a gigabyte, for the largest
