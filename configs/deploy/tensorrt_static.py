_base_ = "onnxruntime_static.py"

# Always `keep_top_k` rows, the spare ones zero: MMDeploy allocates the outputs before an engine runs.
onnx_config = dict(dynamic_axes=None)
shape = [1, 3, 640, 640]
backend_config = dict(
    type="tensorrt",
    common_config=dict(fp16_mode=False, max_workspace_size=1 << 30),
    model_inputs=[dict(input_shapes=dict(input=dict(min_shape=shape, opt_shape=shape, max_shape=shape)))],
)
