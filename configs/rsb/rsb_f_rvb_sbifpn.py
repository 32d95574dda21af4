# Table 2, row F, and variant I of Table 3: no attention.
_base_ = "../rsb_yolov11.py"

model = dict(backbone=dict(block=dict(type="mmuav.C3k2RVB"), shallow_expansion=0.25))
