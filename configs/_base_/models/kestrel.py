model = dict(
    type="mmuav.UAVDetector",
    data_preprocessor=dict(type="mmuav.FramePreprocessor"),
    backbone=dict(type="mmuav.KestrelBackbone", widths=(16, 24, 48, 64), depths=(1, 2, 2), out_indices=(1, 2)),
    neck=dict(type="mmuav.KestrelNeck", out_channels=(48, 48)),
    bbox_head=dict(
        type="mmuav.KestrelHead",
        num_classes=1,
        assigner=dict(topk=4, reach=5.0, beta=4.0),
        loss_weights=(1.0, 5.0, 3.0),
        background_weight=4.0,
    ),
    test_cfg=dict(score_thr=0.001, nms_pre=3000, nms=dict(type="nms", iou_threshold=0.5), max_per_img=300),
)
