# Table 3, variant III.
_base_ = "../rsb_yolov11.py"

model = dict(backbone=dict(shallow_block=dict(type="mmuav.C3k2RVB"), shallow_expansion=0.25))
