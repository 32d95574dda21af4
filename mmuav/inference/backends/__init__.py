"""One runtime a file. Each turns a padded BGR frame into candidates above a threshold."""

import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from mmuav.errors import UserError
from mmuav.structures.graph import OPENVINO_FILE
from mmuav.structures.spec import ModelSpec
from mmuav.zoo import bundled

if TYPE_CHECKING:
    from numpy import ndarray

_OPENVINO = ["openvino", "openvino_bf16"]
BACKENDS = ["auto", "torch", "onnxruntime", *_OPENVINO]


class Backend(Protocol):
    name: str
    spec: ModelSpec

    def __call__(self, frame: ndarray, score_thr: float) -> tuple[ndarray, ...]:
        """Boxes [N, 4] in the frame's pixels, scores [N] and labels [N], not yet merged."""


def _suits_openvino(onnx_file: Path) -> bool:
    """It is the faster on a CPU in fp32. With INT8 in ONNX the two are level, and ONNX Runtime starts sooner."""
    runtime = importlib.util.find_spec("onnxruntime")  # importing it only to ask would slow every start
    on_gpu = runtime and runtime.origin and any(Path(runtime.origin).parent.glob("capi/*providers_cuda*"))
    return bool(importlib.util.find_spec("openvino")) and not on_gpu and b"QuantizeLinear" not in onnx_file.read_bytes()


def open_backend(path: Path, wanted: str = "auto", streams: int = 1) -> Backend:
    """The fastest runtime present that can run `path`, or the `wanted` one. An export's `streams` share the cores."""
    path = bundled(path, ".pth" if wanted == "torch" else ".onnx")
    if not path.exists():
        raise UserError(f"{path}: no such model file or folder")
    path = path / OPENVINO_FILE if (path / OPENVINO_FILE).is_file() else path
    able = {".xml": _OPENVINO, ".onnx": ["onnxruntime", *_OPENVINO]}.get(path.suffix.lower(), ["torch"])
    if wanted == "auto":
        wanted = "openvino" if able[0] == "onnxruntime" and _suits_openvino(path) else able[0]
    if wanted not in able:
        raise UserError(f"{path} runs on {' or '.join(able)}, not on {wanted}. See `mmuav export`.")
    runtime = importlib.import_module(f"{__name__}.{wanted}").Runtime
    return runtime(path) if wanted == "torch" else runtime(path, streams)
