_base_ = ["_base_/models/rescbam_yolov11.py", "_base_/datasets/drone_bird_airplane.py", "_base_/schedules/adam_100e.py"]
