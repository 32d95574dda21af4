"""INT8 for the dense part of the graph only. Scores, coordinates and indices never share a scale."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from mmuav.compat.telemetry import import_without_telemetry
from mmuav.structures.graph import FRAMES, THRESHOLD


def dense_nodes(proto: onnx.ModelProto) -> list[onnx.NodeProto]:
    """All that feeds a convolution, less the last ones, which give the class logits. In the order they run."""
    feeding: set[str] = set()
    nodes = []
    for node in reversed(proto.graph.node):
        if feeds := not feeding.isdisjoint(node.output):
            nodes.append(node)
        if feeds or node.op_type == "Conv":
            feeding.update(node.input)
    return nodes[::-1]


def _chosen(proto: onnx.ModelProto, float_share: float) -> set[str]:
    """The nodes to quantise: in each zoom's copy of the network, all but the first `float_share` of its layers."""
    nodes = dense_nodes(proto)
    layers = list(dict.fromkeys(node.input[1] for node in nodes if node.op_type == "Conv"))
    early, chosen, skipping = set(layers[: round(float_share * len(layers))]), set(), False
    for node in nodes:
        skipping = node.input[1] in early if node.op_type == "Conv" else skipping
        if not skipping:
            chosen.add(node.name)
    return chosen


def _inputs(frame: np.ndarray) -> dict[str, np.ndarray]:
    return {FRAMES: frame[None], THRESHOLD: np.array([0.05], np.float32)}


def quantise_openvino(model: Any, proto: onnx.ModelProto, frames: Sequence[np.ndarray], float_share: float) -> Any:
    nncf = import_without_telemetry("nncf")
    nncf.set_log_level(logging.ERROR)
    skipped = {node.name for node in proto.graph.node} - _chosen(proto, float_share)
    names = [
        op.get_friendly_name() for op in model.get_ops() if op.get_friendly_name().split("/WithoutBiases")[0] in skipped
    ]
    return nncf.quantize(
        model,
        nncf.Dataset(frames, _inputs),
        subset_size=len(frames),
        preset=nncf.QuantizationPreset.MIXED,
        ignored_scope=nncf.Scope(names=names, types=["MatMul", "Gather"], validate=False),
        # Processors without VNNI saturate on 8-bit weights.
        advanced_parameters=nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.ENABLE),
    )


def quantise_onnx(
    proto: onnx.ModelProto, frames: Sequence[np.ndarray], float_share: float, scratch: Path
) -> onnx.ModelProto:
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):
        inputs = map(_inputs, frames)

        def get_next(self) -> dict | None:
            return next(self.inputs, None)

    source, target, chosen = scratch / "float.onnx", scratch / "int8.onnx", _chosen(proto, float_share)
    onnx.save(proto, source)
    logging.disable(logging.WARNING)  # it logs advice on the root logger
    try:
        quantization.quantize_static(
            source,
            target,
            Reader(),
            op_types_to_quantize=["Conv", "Relu", "Add", "Resize", "MaxPool"],
            nodes_to_quantize=sorted(chosen),
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
        )
    finally:
        logging.disable(logging.NOTSET)
    return onnx.load(target)
