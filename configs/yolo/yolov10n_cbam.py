_base_ = "yolov10n.py"

model = dict(backbone=dict(attention=dict(type="mmuav.CBAM")))
