# Table 3: CBAM for CSA. Its size shows that this row, unlike the other rivals', is not widened.
_base_ = "../rsb_yolov11.py"

model = dict(backbone=dict(block=dict(unit_attention=dict(type="mmuav.LinearCBAM")), shallow_expansion=0.25))
