_base_ = "yolov10n.py"

model = dict(backbone=dict(scale="s"), neck=dict(scale="s"))
