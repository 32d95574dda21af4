# A control: CSA everywhere, without the widening that comes with it in the paper.
_base_ = "../rsb_yolov11.py"

model = dict(backbone=dict(shallow_expansion=0.25))
