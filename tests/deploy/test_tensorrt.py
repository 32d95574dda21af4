"""Graphs for TensorRT keep within its limits, and lose nothing by that."""

import numpy as np
import onnx
import onnxruntime
import pytest
from helpers import ROOT, mmuav, put, random_checkpoint, refusal, sky, tool, write
from tensorrt_rules import assert_tensorrt_can_read

from mmuav import Detector
from mmuav.inference.backends import open_backend

CROWDED = """
_base_ = "mmuav::kestrel/kestrel_n.py"
model = dict(
    backbone=dict(widths=[8, 8, 16, 16]),
    neck=dict(out_channels=[16, 16]),
    data_preprocessor=dict(type="mmuav.FramePreprocessor", mean=[124, 116, 104], std=[58, 57, 56]),
    test_cfg=dict(nms_pre=9000, max_per_img=5000),
)
"""


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crowded")
    return write(folder / "crowded.py", CROWDED), random_checkpoint(folder / "crowded.py", folder / "model.pth")


def test_a_crowded_frame_keeps_more_candidates_than_one_topk_may(crowded):
    mmuav("export", crowded[1], "--format", "tensorrt", "--out", "model.onnx")
    assert_tensorrt_can_read(onnx.load("model.onnx"))
    onnx.checker.check_model("model.onnx", full_check=True)
    pytest.importorskip("openvino")
    frame = np.random.default_rng(0).integers(0, 256, (768, 800, 3), np.uint8)
    reference = open_backend(crowded[1])
    ranked = np.sort(reference(frame, 0.0)[1])[::-1]
    assert len(ranked) >= 9000
    for name in ("onnxruntime", "openvino"):
        export = Detector("model.onnx", backend=name).backend
        for score_thr in (0.0, *(ranked[[8000, 3900, 3800, 10]] * 1.0001), 1.0):
            found, expected = (np.sort(runtime(frame, float(score_thr))[1])[::-1] for runtime in (export, reference))
            assert abs(len(found) - len(expected)) <= 3  # scores that lie on the threshold
            assert found[: len(expected)] == pytest.approx(expected[: len(found)], rel=1e-3)


def test_int8_is_not_offered_for_tensorrt(crowded, data):
    assert "on a CPU" in refusal("export", crowded[1], "--format=tensorrt", "--int8", "--data", data, "--out=a.onnx")


def test_mmdeploys_graph_has_fixed_outputs_and_takes_the_models_mean_and_std(crowded, tmp_path):
    pytest.importorskip("mmdeploy")
    image = write(tmp_path / "a.png", sky(640, 384))
    tool("deploy.py", ROOT / "configs/deploy/tensorrt_static.py", *crowded, image, "--work-dir", "out")
    proto = onnx.load("out/end2end.onnx")
    assert_tensorrt_can_read(proto)
    assert [side.dim_value for side in proto.graph.output[0].type.tensor_type.shape.dim][1] == 5000
    frame = put(np.random.default_rng(0).integers(0, 256, (640, 640, 3), np.uint8), [100, 400, 120, 420])
    inputs = ((frame[None, :, :, ::-1] - [124, 116, 104]) / [58, 57, 56]).transpose(0, 3, 1, 2).astype(np.float32)
    dets, _ = onnxruntime.InferenceSession("out/end2end.onnx").run(None, dict(input=inputs))
    expected = Detector(crowded[1], score_thr=0.001, size=0)(frame)
    assert (dets[0, :, 4] > 0).sum() == pytest.approx(len(expected), abs=5)
    assert dets[0, :20, 4] == pytest.approx(expected.scores[:20], abs=1e-4)
