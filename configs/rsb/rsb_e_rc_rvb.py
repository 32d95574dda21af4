# Table 2, row E: RC in the backbone, RVB in the neck.
_base_ = "../yolov11.py"

model = dict(
    backbone=dict(block=dict(type="mmuav.C3k2RC"), shallow_expansion=0.5), neck=dict(block=dict(type="mmuav.C3k2RVB"))
)
