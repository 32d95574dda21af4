_base_ = ["../upstream.py", "mmdet::dino/dino-4scale_r50_8xb2-12e_coco.py"]

model = _base_.pop("model")
_base_.clear()  # the data and the recipe are ours
model.data_preprocessor = dict(
    type="mmuav.UpstreamPreprocessor", mean=(123.675, 116.28, 103.53), std=(58.395, 57.12, 57.375), min_side=224
)
model.backbone.update(init_cfg=None, frozen_stages=-1, norm_eval=False, norm_cfg=dict(type="BN", requires_grad=True))
model.bbox_head.num_classes = 2
