_base_ = ["../upstream.py", "mmyolo::yolov8/yolov8_n_syncbn_fast_8xb16-500e_coco.py"]

model = _base_.pop("model")
_base_.clear()  # the data and the recipe are ours
model.data_preprocessor = dict(type="mmuav.UpstreamPreprocessor")
model.use_syncbn = False  # the runner decides
model.bbox_head.head_module.num_classes = model.train_cfg.assigner.num_classes = 2
