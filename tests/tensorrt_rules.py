"""TensorRT's limits on a graph, checked by walking it."""

import onnx


def assert_tensorrt_can_read(proto):
    graph = proto.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    constants |= {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
    assert {node.domain for node in graph.node} == {""}
    for entry in graph.input:
        assert entry.name not in constants
        if entry.type.tensor_type.elem_type == onnx.TensorProto.UINT8:
            assert {node.op_type for node in graph.node if entry.name in node.input} == {"Cast"}
    sizes = [onnx.numpy_helper.to_array(constants[node.input[1]]) for node in graph.node if node.op_type == "TopK"]
    assert sizes and max(sizes) <= 3840
