_base_ = "../yolov11.py"

model = dict(
    backbone=dict(_delete_=True, type="mmuav.MambaYOLOBackbone"),
    neck=dict(_delete_=True, type="mmuav.MambaYOLOPAN"),
    bbox_head=dict(type="mmuav.YOLOv8Head"),
)
