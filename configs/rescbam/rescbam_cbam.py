# Table 4: +CBAM.
_base_ = "../rescbam_yolov11.py"

model = dict(backbone=dict(out_indices=(1, 2, 3), block=dict(attention=dict(type="mmuav.CBAM"))))
