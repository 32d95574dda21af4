_base_ = ["../_base_/models/ppyoloe_s.py", "../_base_/datasets/cbd.py", "../_base_/schedules/sgd_350e.py"]
