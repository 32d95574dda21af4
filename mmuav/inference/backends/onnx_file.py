"""An ONNX export for runtimes that take an input with a default for a constant, as OpenVINO and TensorRT do."""

from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from mmuav.errors import UserError
from mmuav.structures.graph import THRESHOLD


def read_without_default(path: Path) -> onnx.ModelProto:
    try:
        proto = onnx.load(path, load_external_data=False)
    except DecodeError as error:
        raise UserError(f"{path}: not an ONNX model, or damaged") from error
    for default in [tensor for tensor in proto.graph.initializer if tensor.name == THRESHOLD]:
        proto.graph.initializer.remove(default)
    return proto
