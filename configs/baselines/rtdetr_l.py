# Needs `pip install transformers`.
_base_ = ["../_base_/datasets/cbd.py", "../_base_/schedules/adamw_detr.py"]

model = dict(
    type="mmuav.RTDETR",
    data_preprocessor=dict(type="mmuav.UpstreamPreprocessor", min_side=128),
    num_classes=2,
    num_queries=300,
    backbone_options=dict(out_indices=[2, 3, 4]),
    options=dict(freeze_backbone_batch_norms=False, initializer_bias_prior_prob=0.01),
    test_cfg=dict(max_per_img=300),
)
optim_wrapper = dict(optimizer=dict(lr=1e-4))
