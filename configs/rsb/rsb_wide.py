# A control: the widening without any attention.
_base_ = "../rsb_yolov11.py"

model = dict(backbone=dict(block=dict(type="mmuav.C3k2RVB")))
