import functools
import io
import threading
from collections import Counter
from pathlib import Path
from queue import SimpleQueue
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


def _sort_no_filler(model: Any) -> None:
    """`best_first` pads the scores so that K can be constant. Sorting that filler costs OpenVINO 0.1 ms a zoom."""
    ops = openvino.opset13
    for top_k in (op for op in model.get_ops() if op.get_type_name() == "TopK"):
        padded, k = top_k.input_values()
        if padded.get_node().get_type_name() == "Concat" and len(padded.get_partial_shape()) == 1:
            count = ops.squeeze(ops.shape_of(padded.get_node().input_value(0)), 0)
            top_k.input(1).replace_source_output(ops.minimum(k, count).output(0))
    model.validate_nodes_and_infer_types()


def read_onnx(path: Path, simplified: bool = False) -> Any:
    """An export as an OpenVINO model, with its spec, and with the threshold still an input.

    Simplifying takes a moment, and makes biases constants. Only then do they join their convolutions in INT8.
    """
    from mmuav.inference.backends.onnx_file import read_without_default

    proto = read_without_default(path)
    spec = ModelSpec.from_json({entry.key: entry.value for entry in proto.metadata_props}.get(METADATA_KEY), path)
    stored = proto.SerializeToString()
    model = openvino.convert_model(io.BytesIO(stored)) if simplified else lasting_core().read_model(stored)
    if not spec.input_side:  # else the graph is upstream's
        _sort_no_filler(model)
    model.set_rt_info(spec.to_json(), METADATA_KEY)
    return model


class Runtime:
    """A fixed frame size runs faster but must be compiled, which only the first size and frequent ones earn."""

    name = "openvino"
    precision = "f32"  # OpenVINO's own choice differs by processor, and the results with it

    def __init__(self, path: Path, streams: int = 1) -> None:
        self._core = lasting_core()
        try:
            self._model = read_onnx(path) if path.suffix.lower() == ".onnx" else self._core.read_model(path)
        except RuntimeError as error:
            raise UserError(f"{path}: not an OpenVINO model, or damaged") from error
        described = self._model.has_rt_info(METADATA_KEY)
        self.spec = ModelSpec.from_json(self._model.get_rt_info(METADATA_KEY).astype(str) if described else None, path)
        keep_sums_apart(self._model)
        self._seen = Counter[tuple]()
        self._streams = streams
        self._choosing = threading.Lock()
        self._idle_requests = functools.lru_cache(4)(self._compile)

    def _compile(self, shape: tuple | None) -> SimpleQueue:
        model = self._model.clone()
        if shape:
            model.reshape({FRAMES: [1, *shape]})
        options = {**_OPTIONS, "INFERENCE_PRECISION_HINT": self.precision}
        if self._streams > 1:
            options |= {"PERFORMANCE_HINT": "THROUGHPUT", "NUM_STREAMS": self._streams}
        compiled, requests = self._core.compile_model(model, "CPU", options), SimpleQueue[Any]()
        for _ in range(self._streams):
            requests.put(compiled.create_infer_request())
        return requests

    def __call__(self, frame: np.ndarray, score_thr: float) -> tuple[np.ndarray, ...]:
        inputs = {FRAMES: frame[None], THRESHOLD: np.array([score_thr], np.float32)}
        with self._choosing:
            first = not self._seen
            self._seen[frame.shape] += _REPEATS if first else 1
            frequent = self._seen[frame.shape] >= _REPEATS and frame.shape in dict(self._seen.most_common(3))
            idle = self._idle_requests(frame.shape if frequent else None)
            if first:  # the bindings deadlock if two threads are the first to hand them an array
                return self._infer(idle, inputs)
        return self._infer(idle, inputs)

    @staticmethod
    def _infer(idle: SimpleQueue, inputs: dict[str, np.ndarray]) -> tuple[np.ndarray, ...]:
        request = idle.get()
        try:
            return request.infer(inputs, share_inputs=True).to_tuple()[: len(OUTPUTS)]
        finally:
            idle.put(request)
