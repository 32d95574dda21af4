# A substitute: the paper's DINO has 18.0 M parameters.
_base_ = ["../_base_/models/dino_r50.py", "../_base_/datasets/cbd.py", "../_base_/schedules/adamw_detr.py"]

optim_wrapper = dict(optimizer=dict(lr=1e-4))
