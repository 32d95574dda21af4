_base_ = ["_base_/models/rsb_yolov11.py", "_base_/datasets/cbd.py", "_base_/schedules/sgd_350e.py"]
