_base_ = ["../_base_/models/ssd_mobilenetv2.py", "../_base_/datasets/cbd.py", "../_base_/schedules/sgd_350e.py"]
