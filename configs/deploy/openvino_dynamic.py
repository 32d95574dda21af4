_base_ = "onnxruntime_dynamic.py"

backend_config = dict(type="openvino")
