_base_ = ["../_base_/models/yolov11.py", "../_base_/datasets/any.py", "../_base_/schedules/fast.py"]
