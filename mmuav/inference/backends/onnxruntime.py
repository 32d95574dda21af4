import hashlib
import os
import threading
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from mmuav.errors import UserError
from mmuav.structures.graph import FRAMES, METADATA_KEY, THRESHOLD
from mmuav.structures.spec import ModelSpec

_TENSORRT, _CUDA, _CPU = "TensorrtExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider"


def _session(model: str | bytes, providers: list, streams: int = 1) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    if streams > 1:
        options.intra_op_num_threads = max((os.process_cpu_count() or 1) // streams, 1)
    return onnxruntime.InferenceSession(model, options, providers, enable_fallback=False)


def _tensorrt_session(path: Path) -> Any:
    from platformdirs import user_cache_path

    from mmuav.inference.backends.onnx_file import read_without_default

    model = read_without_default(path).SerializeToString()
    # ONNX Runtime's own key leaves out the weights, so a retrained model would get the old one's engine.
    cache = user_cache_path("mmuav") / "tensorrt" / onnxruntime.__version__ / hashlib.sha256(model).hexdigest()[:16]
    cache.mkdir(parents=True, exist_ok=True)
    options = dict(trt_engine_cache_enable=True, trt_engine_cache_path=str(cache))
    return _session(model, [(_TENSORRT, options), _CUDA, _CPU])


class Runtime:
    """On the best provider that works. One that fails, at the start or on a frame, gives way with a warning."""

    name = "onnxruntime"

    def __init__(self, path: Path, streams: int = 1) -> None:
        onnxruntime.disable_telemetry_events()
        self._path = path
        self._changing = threading.Lock()
        try:  # on the CPU first, where a failure can only be the file's
            self._on_cpu = self.session = _session(str(path), [_CPU], streams)
        except Exception as error:  # its errors share no base class
            raise UserError(f"{path}: not an ONNX model, or damaged") from error
        self.spec = ModelSpec.from_json(self.session.get_modelmeta().custom_metadata_map.get(METADATA_KEY), path)
        self.provider = _CPU
        self._untried = [name for name in (_TENSORRT, _CUDA) if name in onnxruntime.get_available_providers()]
        if _TENSORRT in self._untried and b"QuantizeLinear" in path.read_bytes():
            self._untried.remove(_TENSORRT)  # it takes no unsigned activations
        if self._untried:
            onnxruntime.preload_dlls()  # finds CUDA and cuDNN where pip puts them
            self._take_next_provider([])

    def _take_next_provider(self, failures: list[str]) -> None:
        self.session, self.provider = self._on_cpu, _CPU
        while self._untried and self.provider == _CPU:
            wanted = self._untried.pop(0)
            try:
                session = _tensorrt_session(self._path) if wanted == _TENSORRT else _session(str(self._path), [wanted])
                if wanted not in session.get_providers():
                    raise RuntimeError("its libraries or its device did not load; ONNX Runtime's log has the details")
                self.session, self.provider = session, wanted
            except Exception as error:
                failures.append(f"{wanted} failed: {error}")
        self.name = f"onnxruntime ({self.provider})"
        if failures:
            warnings.warn("\n".join([f"{self._path} runs on {self.provider}.", *failures]), stacklevel=2)

    def __call__(self, frame: np.ndarray, score_thr: float) -> tuple[np.ndarray, ...]:
        inputs = {FRAMES: frame[None], THRESHOLD: np.array([score_thr], np.float32)}
        while (session := self.session) is not self._on_cpu:
            try:
                return tuple(session.run(None, inputs))
            except Exception as error:  # TensorRT builds its engine only now
                with self._changing:
                    if session is self.session:  # and not replaced by another stream
                        self._take_next_provider([f"{self.provider} failed: {error}"])
        return tuple(session.run(None, inputs))
