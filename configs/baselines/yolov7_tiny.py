_base_ = ["../_base_/models/yolov7_tiny.py", "../_base_/datasets/cbd.py", "../_base_/schedules/sgd_350e.py"]
