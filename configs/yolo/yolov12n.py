_base_ = "../yolov11.py"

model = dict(
    backbone=dict(type="mmuav.YOLOv12Backbone"),
    neck=dict(block=dict(type="mmuav.A2C2f", c3k=True), top_block=dict(type="mmuav.C3k2")),
)
