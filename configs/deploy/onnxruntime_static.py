_base_ = "onnxruntime_dynamic.py"

# Width and height, in multiples of 32. A frame is fitted inside and padded right and below.
onnx_config = dict(
    input_shape=(640, 640), dynamic_axes=dict(_delete_=True, dets={1: "num_dets"}, labels={1: "num_dets"})
)
