_base_ = "../yolov11.py"

model = dict(
    backbone=dict(_delete_=True, type="mmuav.ShuffleNetBackbone"),
    neck=dict(_delete_=True, type="mmuav.NanoDetPAN"),
    bbox_head=dict(
        type="mmuav.NanoDetHead",
        assigner=dict(type="mmdet.ATSSAssigner", topk=9),
        loss_cls=dict(type="mmdet.QualityFocalLoss", beta=2.0, loss_weight=1.0),
        loss_bbox=dict(type="mmdet.GIoULoss", loss_weight=2.0),
        loss_dfl=dict(type="mmdet.DistributionFocalLoss", loss_weight=0.25),
    ),
    test_cfg=dict(nms=dict(iou_threshold=0.6)),
)
