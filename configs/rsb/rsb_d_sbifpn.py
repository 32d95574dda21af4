# Table 2, row D: S-BiFPN alone.
_base_ = "../rsb_yolov11.py"

model = dict(
    backbone=dict(block=dict(type="mmuav.C3k2"), shallow_expansion=0.25), neck=dict(block=dict(type="mmuav.C3k2"))
)
