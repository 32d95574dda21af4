"""The tracer cannot write a loop, so a selective scan leaves a placeholder. Here it becomes ONNX's own `Scan`."""

import onnx

from mmuav.models.layers.selective_scan import PLACEHOLDER_DOMAIN

_ONE_TOKEN = """
token (float[?, ?, ?, ?] state, float[?, ?, ?] rates,
       float[?, ?, 1, ?] step, float[?, ?, 1, ?] value, float[?, ?, ?, 1] write, float[?, ?, 1, ?] read)
    => (float[?, ?, ?, ?] next, float[?, ?, ?] same_rates, float[?, ?, 1, ?] output) {
    exponent = Mul(step, rates)
    decay = Exp(exponent)
    kept = Mul(decay, state)
    written = Mul(write, value)
    next = Add(kept, written)
    output = MatMul(read, next)
    same_rates = Identity(rates)
}
"""


def fill_in_scans(proto: onnx.ModelProto) -> onnx.ModelProto:
    for node in proto.graph.node:
        if node.domain == PLACEHOLDER_DOMAIN:
            node.domain = ""
            attributes = dict(body=onnx.parser.parse_graph(_ONE_TOKEN), num_scan_inputs=4)
            node.attribute.extend(onnx.helper.make_attribute(*pair) for pair in attributes.items())
    for entry in [entry for entry in proto.opset_import if entry.domain == PLACEHOLDER_DOMAIN]:
        proto.opset_import.remove(entry)
    return proto
