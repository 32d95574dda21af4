_base_ = ["../_base_/models/faster_rcnn_r50.py", "../_base_/datasets/cbd.py", "../_base_/schedules/sgd_350e.py"]

# Two batches of eight, whose mean losses add up, make upstream's step: 16 images at a rate of 0.02.
train_dataloader = dict(batch_size=8)
default_hooks = dict(param_scheduler=dict(nominal_batch=16, warmup_bias_lr=0.0))
