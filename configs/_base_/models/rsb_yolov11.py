_base_ = "yolov11.py"

model = dict(
    backbone=dict(out_indices=(0, 1, 2, 3), block=dict(type="mmuav.C3k2RC"), shallow_expansion=0.5),
    neck=dict(_delete_=True, type="mmuav.SBiFPN"),
)
