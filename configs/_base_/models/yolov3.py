_base_ = ["../upstream.py", "mmdet::yolo/yolov3_d53_8xb8-ms-608-273e_coco.py"]

model = _base_.pop("model")
_base_.clear()  # the data and the recipe are ours
model.data_preprocessor = dict(type="mmuav.UpstreamPreprocessor")
model.backbone.update(init_cfg=None, norm_eval=False)
model.test_cfg.update(score_thr=0.001, conf_thr=0.001)
model.bbox_head.num_classes = 2
