_base_ = "yolov11.py"

model = dict(
    backbone=dict(out_indices=(0, 1, 2, 3), block=dict(attention=dict(type="mmuav.ResCBAM"))),
    bbox_head=dict(num_classes=3),
)
