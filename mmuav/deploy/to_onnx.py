"""Tracing the deployed forward pass into standard ONNX operators."""

import io
import warnings

import numpy as np
import onnx
import torch
from torch import nn

from mmuav.deploy.scan_nodes import fill_in_scans
from mmuav.models.motion_input import COLOURS
from mmuav.structures.graph import FRAMES, METADATA_KEY, OUTPUTS, THRESHOLD
from mmuav.structures.spec import ModelSpec

OPSET = 17


def trace(model: nn.Module, spec: ModelSpec) -> onnx.ModelProto:
    buffer, side = io.BytesIO(), spec.input_side
    frames = torch.zeros(1, side or 128, side or 160, COLOURS + len(spec.motion_gaps), dtype=torch.uint8)
    axes = {FRAMES: {} if side else {1: "height", 2: "width"}, **{name: {0: "candidates"} for name in OUTPUTS}}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer's guesses; the export checks itself at other sizes
        torch.onnx.export(
            model,
            (frames, torch.zeros(1)),
            buffer,
            input_names=[FRAMES, THRESHOLD],
            output_names=list(OUTPUTS),
            dynamic_axes=axes,
            opset_version=OPSET,
            # The default exporter cannot follow how candidates are selected, and MMDeploy cannot use it.
            dynamo=False,
        )
    return fill_in_scans(onnx.load_from_string(buffer.getvalue()))


def finish(proto: onnx.ModelProto, spec: ModelSpec, default_threshold: bool) -> onnx.ModelProto:
    """Add the spec. With a `default_threshold` a caller may feed frames alone, but TensorRT takes it for a constant."""
    onnx.helper.set_model_props(proto, {METADATA_KEY: spec.to_json()})
    if default_threshold:
        proto.graph.initializer.append(onnx.numpy_helper.from_array(np.array([spec.score_thr], np.float32), THRESHOLD))
    onnx.checker.check_model(proto)
    return proto
