_base_ = "../yolov11.py"

model = dict(backbone=dict(scale="s"), neck=dict(scale="s"))
