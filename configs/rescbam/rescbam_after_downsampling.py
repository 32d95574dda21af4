# A placement that the paper mentions without figures.
_base_ = "../rescbam_yolov11.py"

model = dict(backbone=dict(block=None, down_attention=dict(type="mmuav.ResCBAM")))
