# A substitute: the paper's YOLOv3 has 8.67 M parameters.
_base_ = ["../_base_/models/yolov3.py", "../_base_/datasets/cbd.py", "../_base_/schedules/sgd_350e.py"]

optim_wrapper = dict(clip_grad=dict(max_norm=35.0), optimizer=dict(lr=0.001))  # upstream's
