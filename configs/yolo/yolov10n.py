_base_ = "../yolov11.py"

model = dict(
    backbone=dict(type="mmuav.YOLOv10Backbone"),
    neck=dict(
        block=dict(unit=dict(type="mmuav.Bottleneck", expansion=1.0, shortcut=False)),
        top_block=dict(c3k=False, unit=dict(type="mmuav.CIB")),
        top_halving=dict(type="mmuav.SCDown"),
    ),
    bbox_head=dict(type="mmuav.YOLOv10Head"),
    test_cfg=dict(nms=dict(iou_threshold=1.0)),  # no NMS
)
