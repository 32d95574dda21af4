# Table 2, row G: plain C3k2 in the neck.
_base_ = "../rsb_yolov11.py"

model = dict(neck=dict(block=dict(type="mmuav.C3k2")))
