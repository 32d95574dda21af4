_base_ = ["../_base_/models/yolov5s.py", "../_base_/datasets/cbd.py", "../_base_/schedules/sgd_350e.py"]
