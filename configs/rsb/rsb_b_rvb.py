# Table 2, row B: RVB units throughout.
_base_ = "../yolov11.py"

model = dict(backbone=dict(block=dict(type="mmuav.C3k2RVB")), neck=dict(block=dict(type="mmuav.C3k2RVB")))
