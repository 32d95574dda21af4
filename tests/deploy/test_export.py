import json
import os
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from helpers import CLASSES, ROOT, mmuav, put, random_checkpoint, refusal, sky, tool, write
from tensorrt_rules import assert_tensorrt_can_read

from mmuav import Detector
from mmuav.deploy import to_onnx
from mmuav.deploy.self_check import largest_difference
from mmuav.errors import UserError
from mmuav.inference.backends.onnx_file import read_without_default
from mmuav.models.heads import YOLOv11Head
from mmuav.zoo import ASSETS

DRONE = [1500, 700, 1508, 708]


def test_a_stock_runtime_needs_only_the_frame(exported):
    proto = onnx.load(exported)
    assert_tensorrt_can_read(read_without_default(exported))
    assert json.loads(proto.metadata_props[0].value)["classes"] == CLASSES
    session = onnxruntime.InferenceSession(exported)
    assert [entry.name for entry in session.get_inputs()] == ["images"]
    boxes, scores, _ = session.run(None, dict(images=put(sky(96, 320), [40, 200, 56, 216])[None]))
    assert boxes[scores.argmax()] == pytest.approx([40, 200, 56, 216], abs=2)


@pytest.mark.parametrize("route", ["onnxruntime", "openvino", "folder"])
def test_a_tiny_drone_in_1080p_is_where_pytorch_puts_it(trained, exported, route):
    options = dict(model=exported, backend=route)
    if route != "onnxruntime":
        pytest.importorskip("openvino")
    if route == "folder":
        mmuav("export", trained, "--format", "openvino", "--out", "model")
        options = dict(model="model")
    frame, detector = put(sky(1920, 1080), DRONE), Detector(size=0, **options)
    expected, found = Detector(trained, size=0)(frame), detector(frame)
    assert np.abs(found.boxes - expected.boxes).max() < 0.5 and expected.boxes[0] == pytest.approx(DRONE, abs=2)
    assert len(detector(sky(200, 90))) == 0 and np.array_equal(detector(frame).boxes, found.boxes)
    loose, unmerged = (Detector(score_thr=0.01, iou_thr=iou, **options)(frame) for iou in (0.3, 1.0))
    assert len(unmerged) > len(loose) > 0 == len(Detector(score_thr=1, **options)(frame))


def test_bf16_keeps_coordinates_exact(exported):
    pytest.importorskip("openvino")
    if not torch.cpu._is_avx512_bf16_supported():
        assert "no bf16" in refusal(
            "detect", ASSETS / "sample_clip.mp4", "--model", exported, "--backend=openvino_bf16"
        )
        return
    frame = put(sky(1920, 1080), DRONE)  # bf16 has steps of 8 at 1,500
    found, expected = (Detector(exported, size=0, backend=name)(frame) for name in ("openvino_bf16", "openvino"))
    assert found.boxes == pytest.approx(expected.boxes, abs=0.5)
    assert found.scores == pytest.approx(expected.scores, abs=0.03) and (found.scores != expected.scores).any()


@pytest.mark.parametrize("signs_last", [False, True], ids=["today", "as 0.1.0 exported it"])
def test_a_yolo_head_on_openvino(tmp_path, monkeypatch, signs_last):
    pytest.importorskip("openvino")

    def decode(self, raw):
        return (raw.reshape(-1, 4, 16).softmax(2) * torch.arange(16.0)).sum(2) * raw.new_tensor([-1, -1, 1, 1])

    if signs_last:
        monkeypatch.setattr(YOLOv11Head, "decode", decode)
    else:  # as someone's own OpenVINO program would run it
        monkeypatch.setattr("mmuav.inference.backends.openvino.keep_sums_apart", lambda model: None)
    config = '_base_ = "mmuav::kestrel/kestrel_n.py"\nmodel = dict(bbox_head=dict(type="mmuav.YOLOv11Head"))'
    checkpoint = random_checkpoint(write(tmp_path / "small.py", config), tmp_path / "model.pth")
    mmuav("export", checkpoint, "--format", "openvino", "--out", "model")
    frame = put(sky(320, 192), [100, 80, 120, 96])
    found, expected = (Detector(model, 0.0, 1.0, 5)(frame) for model in ("model", checkpoint))
    assert found.boxes == pytest.approx(expected.boxes, abs=0.05)


@pytest.mark.parametrize("column", [0, 1])
def test_the_check_does_not_pass_a_nan(column):
    right = [np.array([[0.0, 0, 9, 9], [5, 5, 9, 9]]), np.array([0.9, 0.5]), np.zeros(2, int)]
    wrong = [values.copy() for values in right]
    wrong[column][1] = np.nan
    with pytest.raises(UserError, match="not finite"):
        largest_difference(wrong, right, 0.0, "a runtime")


def test_a_wrong_export_is_not_put_in_place(trained, exported, tmp_path, monkeypatch):
    def shifted(model, spec, trace=to_onnx.trace):
        proto = trace(model, spec)
        stem = next(tensor for tensor in proto.graph.initializer if tensor.name.endswith("stem.conv.weight"))
        stem.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(stem)[:, ::-1].copy(), stem.name))
        return proto

    monkeypatch.setattr(to_onnx, "trace", shifted)
    older = exported.read_bytes()
    assert "differs from PyTorch" in refusal("export", trained, "--out", write(tmp_path / "model.onnx", older))
    assert os.listdir() == ["model.onnx"] and (tmp_path / "model.onnx").read_bytes() == older
    assert "folder of its own" in refusal("export", trained, "--format", "openvino", "--out", trained)


@pytest.mark.parametrize(("format", "out"), [("onnx", "int8.onnx"), ("openvino", "int8")])
def test_int8_keeps_scores(trained, data, capsys, format, out):
    pytest.importorskip("openvino" if format == "openvino" else "onnxruntime")
    mmuav("export", trained, "--format", format, "--int8", "--data", data, "--out", out)
    assert "fp32: AP50" in (printed := capsys.readouterr().out) and "INT8: AP50" in printed
    with open(out if format == "onnx" else f"{out}/model.xml", "rb") as stream:
        assert b"Quantize" in stream.read()
    if format == "onnx":
        assert_tensorrt_can_read(read_without_default(out))
    if format == "openvino":  # a bias that is computed at run time is neither corrected nor fused
        from mmuav.compat.openvino_core import lasting_core

        sums = [op for op in lasting_core().read_model(f"{out}/model.xml").get_ops() if op.get_type_name() == "Add"]
        operands = [[value.get_node().get_type_name() for value in op.input_values()] for op in sums]
        assert {second for first, second in operands if first == "Convolution"} == {"Constant"}
    frame = put(sky(640, 480), [500, 300, 520, 316])
    found, expected = Detector(out)(frame), Detector(trained)(frame)
    assert found.scores[0] == pytest.approx(expected.scores[0], abs=0.1)
    assert found.boxes[0] == pytest.approx(expected.boxes[0], abs=1)


def test_an_export_runs_without_torch_or_telemetry(exported, tmp_path):
    code = "import sys; from mmuav.cli.main import main; main()\n"
    code += "assert not any(map(sys.modules.get, ['torch', 'openvino_telemetry']))"
    image = write(tmp_path / "a.png", sky(64, 64))
    subprocess.run([sys.executable, "-c", code, "detect", image, "--model", exported], check=True)


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("rsb_yolov11", "onnxruntime_dynamic"),
        ("rescbam_yolov11", "onnxruntime_static"),
        ("kestrel_n", "openvino_dynamic"),
    ],
)
def test_mmdeploy_gives_pytorchs_boxes(trained, tmp_path, name, target):
    pytest.importorskip("mmdeploy")
    checkpoint = trained / "best.pth" if name == "kestrel_n" else random_checkpoint(name, tmp_path / "model.pth")
    image = write(tmp_path / "a.png", put(sky(640, 384), [300, 200, 316, 216]))
    tool("deploy.py", ROOT / f"configs/deploy/{target}.py", name, checkpoint, image, "--work-dir", "out")
    nodes = onnx.load("out/end2end.onnx").graph.node
    assert {node.domain for node in nodes} == {""} and "BatchNormalization" not in {node.op_type for node in nodes}
    assert os.path.exists("out/end2end.xml") == ("openvino" in target)
    # Another image than the traced one, and for a dynamic export another size.
    frame = put(sky(*((640, 640) if "static" in target else (416, 640)), seed=3), [100, 400, 120, 420])
    inputs = dict(input=frame[None, :, :, ::-1].transpose(0, 3, 1, 2).astype(np.float32) / 255)
    dets, labels = onnxruntime.InferenceSession("out/end2end.onnx").run(None, inputs)
    expected = Detector(checkpoint, score_thr=0.001)(frame)
    assert dets[0, 0, :4].clip(0, [frame.shape[1], 640] * 2) == pytest.approx(expected.boxes[0], abs=0.05)
    assert (dets[0, 0, 4], labels[0, 0]) == pytest.approx((expected.scores[0], expected.labels[0]), abs=1e-4)


def test_a_signal_is_safe_after_another_thread_frees_an_openvino_detector(exported):
    pytest.importorskip("openvino")
    code = """
import gc, signal, sys, threading, numpy, mmuav
gc.disable()
mmuav.Detector(sys.argv[1], backend="openvino")(numpy.zeros((64, 64, 3), "uint8"))
(collector := threading.Thread(target=gc.collect)).start()
collector.join()
signal.signal(signal.SIGINT, lambda *_: print("handled"))
signal.raise_signal(signal.SIGINT)
"""
    assert subprocess.check_output([sys.executable, "-c", code, exported], text=True) == "handled\n"
