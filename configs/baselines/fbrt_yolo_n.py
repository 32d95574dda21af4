_base_ = "../yolov11.py"

model = dict(
    backbone=dict(_delete_=True, type="mmuav.FBRTBackbone"),
    neck=dict(_delete_=True, type="mmuav.FBRTPAN"),
    bbox_head=dict(type="mmuav.YOLOv8Head"),
)
