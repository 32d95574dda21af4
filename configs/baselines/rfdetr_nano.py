# Needs `pip install transformers`.
_base_ = ["../_base_/datasets/cbd.py", "../_base_/schedules/adamw_detr.py"]

model = dict(
    type="mmuav.RFDETR",
    data_preprocessor=dict(
        type="mmuav.UpstreamPreprocessor",
        mean=(123.675, 116.28, 103.53),
        std=(58.395, 57.12, 57.375),
        min_side=288,
        square=True,
    ),
    num_classes=2,
    num_queries=300,
    backbone_options=dict(
        hidden_size=384, num_attention_heads=6, patch_size=16, image_size=384, num_windows=2, out_indices=[3, 6, 9, 12]
    ),
    options=dict(decoder_layers=2, decoder_n_points=2, dropout=0.0),
    test_cfg=dict(max_per_img=300),
)
optim_wrapper = dict(optimizer=dict(lr=1e-4))
