_base_ = "yolov12n.py"

model = dict(backbone=dict(scale="s"), neck=dict(scale="s"))
