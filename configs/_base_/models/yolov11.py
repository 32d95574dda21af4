model = dict(
    type="mmuav.UAVDetector",
    data_preprocessor=dict(type="mmuav.FramePreprocessor"),
    backbone=dict(type="mmuav.YOLOv11Backbone", scale="n"),
    neck=dict(type="mmuav.YOLOv11PAN", scale="n"),
    bbox_head=dict(type="mmuav.YOLOv11Head", num_classes=2),
    test_cfg=dict(score_thr=0.001, nms_pre=3000, nms=dict(type="nms", iou_threshold=0.7), max_per_img=300),
)
