import os
from pathlib import Path

import numpy as np
import onnxruntime

from mmuav.errors import UserError
from mmuav.structures.graph import FRAMES, METADATA_KEY, THRESHOLD
from mmuav.structures.spec import ModelSpec

_PROVIDERS = ("TensorrtExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider")


class Runtime:
    name = "onnxruntime"

    def __init__(self, path: Path, streams: int = 1) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        if streams > 1:
            options.intra_op_num_threads = max((os.process_cpu_count() or 1) // streams, 1)
        providers = [name for name in _PROVIDERS if name in onnxruntime.get_available_providers()]
        try:
            self.session = onnxruntime.InferenceSession(str(path), options, providers)
        except Exception as error:  # its errors share no base class
            raise UserError(f"{path}: not an ONNX model, or damaged") from error
        self.spec = ModelSpec.from_json(self.session.get_modelmeta().custom_metadata_map.get(METADATA_KEY), path)

    def __call__(self, frame: np.ndarray, score_thr: float) -> tuple[np.ndarray, ...]:
        return tuple(self.session.run(None, {FRAMES: frame[None], THRESHOLD: np.array([score_thr], np.float32)}))
