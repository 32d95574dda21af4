_base_ = ["../_base_/models/kestrel.py", "../_base_/datasets/any.py", "../_base_/schedules/fast.py"]

pretrained = "kestrel_n_sky"
