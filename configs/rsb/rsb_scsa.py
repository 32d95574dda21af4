# Table 3: SCSA for CSA.
_base_ = "../rsb_yolov11.py"

model = dict(backbone=dict(block=dict(unit_attention=dict(type="mmuav.SCSA"))))
