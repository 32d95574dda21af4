# Table 4: +ResCBAM.
_base_ = "../rescbam_yolov11.py"

model = dict(backbone=dict(out_indices=(1, 2, 3)))
