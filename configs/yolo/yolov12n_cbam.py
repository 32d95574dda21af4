_base_ = "yolov12n.py"

model = dict(backbone=dict(attention=dict(type="mmuav.CBAM")))
