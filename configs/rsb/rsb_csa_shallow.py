# Table 3, variant II.
_base_ = "../rsb_yolov11.py"

model = dict(backbone=dict(block=dict(type="mmuav.C3k2RVB"), shallow_block=dict(type="mmuav.C3k2RC")))
