# Table 3: MSCA for CSA.
_base_ = "../rsb_yolov11.py"

model = dict(backbone=dict(block=dict(unit_attention=dict(type="mmuav.MSCA"))))
