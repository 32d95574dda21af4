import functools
import io
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from mmuav.compat.openvino_core import lasting_core
from mmuav.compat.openvino_sums import keep_sums_apart
from mmuav.compat.telemetry import import_without_telemetry
from mmuav.errors import UserError
from mmuav.structures.graph import FRAMES, METADATA_KEY, OUTPUTS, THRESHOLD
from mmuav.structures.spec import ModelSpec

openvino = import_without_telemetry("openvino")
_OPTIONS = {"PERFORMANCE_HINT": "LATENCY", "ENABLE_CPU_PINNING": False}
_REPEATS = 16


def read_onnx(path: Path, simplified: bool = False) -> Any:
    """An export as an OpenVINO model, with its spec, and with the threshold still an input.

    Simplifying takes a moment, and makes biases constants. Only then do they join their convolutions in INT8.
    """
    import onnx
    from google.protobuf.message import DecodeError

    try:
        proto = onnx.load(path, load_external_data=False)
    except DecodeError as error:
        raise UserError(f"{path}: not an ONNX model, or damaged") from error
    spec = ModelSpec.from_json({entry.key: entry.value for entry in proto.metadata_props}.get(METADATA_KEY), path)
    for default in [tensor for tensor in proto.graph.initializer if tensor.name == THRESHOLD]:
        proto.graph.initializer.remove(default)
    stored = proto.SerializeToString()
    model = openvino.convert_model(io.BytesIO(stored)) if simplified else lasting_core().read_model(stored)
    model.set_rt_info(spec.to_json(), METADATA_KEY)
    return model


class Runtime:
    """A fixed frame size runs faster but must be compiled, which only the first size and frequent ones earn."""

    name = "openvino"
    precision = "f32"  # OpenVINO's own choice differs by processor, and the results with it

    def __init__(self, path: Path) -> None:
        self._core = lasting_core()
        try:
            self._model = read_onnx(path) if path.suffix.lower() == ".onnx" else self._core.read_model(path)
        except RuntimeError as error:
            raise UserError(f"{path}: not an OpenVINO model, or damaged") from error
        described = self._model.has_rt_info(METADATA_KEY)
        self.spec = ModelSpec.from_json(self._model.get_rt_info(METADATA_KEY).astype(str) if described else None, path)
        keep_sums_apart(self._model)
        self._seen = Counter[tuple]()
        self._request = functools.lru_cache(4)(self._compile)

    def _compile(self, shape: tuple | None) -> Any:
        model = self._model.clone()
        if shape:
            model.reshape({FRAMES: [1, *shape]})
        options = {**_OPTIONS, "INFERENCE_PRECISION_HINT": self.precision}
        return self._core.compile_model(model, "CPU", options).create_infer_request()

    def __call__(self, frame: np.ndarray, score_thr: float) -> tuple[np.ndarray, ...]:
        self._seen[frame.shape] += 1 if self._seen else _REPEATS
        frequent = self._seen[frame.shape] >= _REPEATS and frame.shape in dict(self._seen.most_common(3))
        inputs = {FRAMES: frame[None], THRESHOLD: np.array([score_thr], np.float32)}
        request = self._request(frame.shape if frequent else None)
        return request.infer(inputs, share_inputs=True).to_tuple()[: len(OUTPUTS)]
