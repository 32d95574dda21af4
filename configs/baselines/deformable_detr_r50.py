# A substitute: the paper's Deformable DETR has 16.3 M parameters.
_base_ = ["../_base_/models/deformable_detr_r50.py", "../_base_/datasets/cbd.py", "../_base_/schedules/adamw_detr.py"]
