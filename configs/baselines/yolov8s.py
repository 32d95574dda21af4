_base_ = "yolov8n.py"

model = dict(
    backbone=dict(widen_factor=0.5), neck=dict(widen_factor=0.5), bbox_head=dict(head_module=dict(widen_factor=0.5))
)
