_base_ = ["../upstream.py", "mmyolo::yolov5/yolov5_s-v61_syncbn_8xb16-300e_coco.py"]

model = _base_.pop("model")
_base_.clear()  # the data and the recipe are ours
model.data_preprocessor = dict(type="mmuav.UpstreamPreprocessor")
model.use_syncbn = False  # the runner decides
model.bbox_head.head_module.num_classes = 2
