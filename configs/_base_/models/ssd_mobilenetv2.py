_base_ = ["../upstream.py", "mmdet::ssd/ssdlite_mobilenetv2-scratch_8xb24-600e_coco.py"]

model = _base_.pop("model")
_base_.clear()  # the data and the recipe are ours
model.data_preprocessor = dict(
    type="mmuav.UpstreamPreprocessor", mean=(123.675, 116.28, 103.53), std=(58.395, 57.12, 57.375)
)
model.bbox_head.anchor_generator.strides = [16, 32, 64, 128, 256, 512]  # upstream's fit only 320 x 320 inputs
model.test_cfg.score_thr = 0.001
model.bbox_head.num_classes = 2
