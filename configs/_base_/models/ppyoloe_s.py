_base_ = ["../upstream.py", "mmyolo::ppyoloe/ppyoloe_s_fast_8xb32-300e_coco.py"]

model = _base_.pop("model")
_base_.clear()  # the data and the recipe are ours
model.data_preprocessor = dict(
    type="mmuav.UpstreamPreprocessor", mean=(123.675, 116.28, 103.53), std=(58.395, 57.12, 57.375), min_side=96
)
model.use_syncbn = False  # the runner decides
model.backbone.init_cfg = None
model.test_cfg.score_thr = 0.001
model.bbox_head.head_module.num_classes = model.train_cfg.assigner.num_classes = 2
model.train_cfg.initial_assigner.num_classes = 2
