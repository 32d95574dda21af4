# Table 4: plain YOLOv11n under this recipe.
_base_ = "../rescbam_yolov11.py"

model = dict(backbone=dict(out_indices=(1, 2, 3), block=None))
