# +P2, which the paper does not test alone.
_base_ = "../rescbam_yolov11.py"

model = dict(backbone=dict(block=None))
