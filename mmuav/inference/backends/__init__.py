"""One runtime a file. Each turns a padded BGR frame into candidates above a threshold."""

import importlib.util
from pathlib import Path
from typing import Protocol

from numpy import ndarray

from mmuav.errors import UserError
from mmuav.inference.card import OPENVINO_FILE, ModelCard

BACKENDS = ("auto", "torch", "onnxruntime", "openvino")


class Backend(Protocol):
    name: str
    card: ModelCard

    def __call__(self, frame: ndarray, score_thr: float) -> tuple[ndarray, ...]:
        """Boxes [N, 4] in the frame's pixels, scores [N] and labels [N], not yet merged."""


def _has_gpu_runtime() -> bool:
    spec = importlib.util.find_spec("onnxruntime")  # importing it only to ask would slow every start
    return bool(spec and spec.origin and any(Path(spec.origin).parent.glob("capi/*providers_cuda*")))


def open_backend(path: Path, wanted: str = "auto") -> Backend:
    """The fastest runtime present that can run `path`, or the `wanted` one."""
    if not path.exists():
        raise UserError(f"{path}: no such model file or folder")
    path = path / OPENVINO_FILE if (path / OPENVINO_FILE).is_file() else path
    able = {".xml": ["openvino"], ".onnx": ["onnxruntime", "openvino"]}.get(path.suffix.lower(), ["torch"])
    if wanted == "auto":
        wanted = able[-1] if importlib.util.find_spec("openvino") and not _has_gpu_runtime() else able[0]
    if wanted not in able:
        raise UserError(f"{path} runs on {' or '.join(able)}, not on {wanted}. See `mmuav export`.")
    return importlib.import_module(f"{__name__}.{wanted}").Runtime(path)
