# Any frame size, one frame at a time. Thresholds of None come from the checkpoint.
onnx_config = dict(
    type="onnx",
    opset_version=17,
    save_file="end2end.onnx",
    input_names=["input"],
    output_names=["dets", "labels"],
    input_shape=None,
    keep_initializers_as_inputs=False,
    dynamic_axes=dict(input={2: "height", 3: "width"}, dets={1: "num_dets"}, labels={1: "num_dets"}),
)
codebase_config = dict(
    type="mmdet",
    task="ObjectDetection",
    model_type="end2end",
    module=["mmuav.deploy.mmdeploy_rewrites"],
    post_processing=dict(score_threshold=None, iou_threshold=None, keep_top_k=None),
)
backend_config = dict(type="onnxruntime")
