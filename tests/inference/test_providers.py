"""`onnxruntime-gpu`, with a stand-in for its sessions."""

import os
import warnings
from types import SimpleNamespace

import onnx
import onnxruntime
import pytest
from helpers import sky, write

from mmuav import Detector
from mmuav.errors import UserError
from mmuav.structures.spec import ModelSpec

TENSORRT, CUDA, CPU = (f"{name}ExecutionProvider" for name in ("Tensorrt", "CUDA", "CPU"))


def export(weight=1.0):
    """The smallest graph with an export's inputs and spec."""
    proto = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]>
        graph (uint8[1, H, W, 3] images, float[1] score_thr = {{0.25}}) => (float[1] scores)
        <float[1] weight = {{{weight}}}> {{ scores = Mul(score_thr, weight) }}""")
    onnx.helper.set_model_props(proto, dict(mmuav=ModelSpec(["drone"], None, None, 0.5, 300, 3000).to_json()))
    return proto.SerializeToString()


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    """`faults` says how a provider fails: at the "start", "silently", or on a "frame"."""
    machine = SimpleNamespace(faults={}, preloaded=False, tensorrt=[])

    class Session(onnxruntime.InferenceSession):
        def __init__(self, model, options, providers, enable_fallback=True):
            assert not enable_fallback  # ONNX Runtime's own fallback tells the caller nothing
            self.wanted = providers[0]
            if isinstance(self.wanted, tuple):
                self.wanted, settings = self.wanted
                machine.tensorrt.append((onnx.load_from_string(model), settings))
            self.fault = machine.faults.get(self.wanted)
            if self.fault == "start":
                raise RuntimeError("libnvinfer.so.10: cannot open shared object file")
            super().__init__(model, options, [CPU])

        def get_providers(self):
            return [self.wanted, CPU] if machine.preloaded and self.fault != "silently" else [CPU]

        def run(self, *args):
            if self.fault == "frame":
                raise RuntimeError("out of memory")
            return super().run(*args)

    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [TENSORRT, CUDA, CPU])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: setattr(machine, "preloaded", True))
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / name)
    return machine


@pytest.mark.parametrize(
    ("faults", "provider", "cause"),
    [
        ({}, TENSORRT, None),
        ({TENSORRT: "start"}, CUDA, "libnvinfer"),
        ({TENSORRT: "frame"}, CUDA, "out of memory"),
        ({TENSORRT: "silently", CUDA: "silently"}, CPU, f"{CUDA} failed: its libraries"),
        ({TENSORRT: "start", CUDA: "frame"}, CPU, f"{CUDA} failed: out of memory"),
    ],
)
def test_the_provider_in_use_is_named_and_so_is_why(gpu, tmp_path, faults, provider, cause):
    gpu.faults = faults
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        runtime = Detector(write(tmp_path / "model.onnx", export()), backend="onnxruntime").backend
        assert runtime(sky(64, 64), 0.5)[0] == 0.5
    assert provider in runtime.name and bool(caught) == bool(cause)
    assert not cause or (f"runs on {provider}" in (said := str(caught[-1].message)) and cause in said)


def test_tensorrt_gets_a_live_threshold_and_an_engine_cache_for_each_set_of_weights(gpu, tmp_path):
    for content in (export(), export(), export(weight=2.0)):
        Detector(write(tmp_path / "model.onnx", content), backend="onnxruntime")
    first, again, other = (settings["trt_engine_cache_path"] for _, settings in gpu.tensorrt)
    assert first == again != other and os.path.isdir(first)
    graph, settings = gpu.tensorrt[0]
    assert settings["trt_engine_cache_enable"]
    assert "score_thr" not in {tensor.name for tensor in graph.graph.initializer}


def test_only_a_damaged_file_is_called_damaged(gpu, tmp_path):
    with pytest.raises(UserError, match="damaged"):
        Detector(write(tmp_path / "model.onnx", export()[:99]), backend="onnxruntime")
