# The RSB paper's Table 1, with ultralytics' defaults for what it leaves unsaid.
_base_ = "../runtime.py"

framing = dict(size=640)
test_pipeline = [_base_.test_pipeline[0], dict(type="mmuav.Letterbox", **framing), _base_.test_pipeline[2]]
val_dataloader = dict(dataset=dict(pipeline=test_pipeline))
test_dataloader = val_dataloader

train_dataloader = dict(
    batch_size=16,  # over all processes
    num_workers=None,
    dataset=dict(type="mmuav.MosaicDataset", split="train", framing=None, scale=(0.5, 1.5), translate=0.1, flip=0.5),
)
train_cfg = dict(type="mmuav.TrainLoop", max_epochs=350, final_epochs=10, val_interval=1, patience=50)
optim_wrapper = dict(
    type="mmuav.MixedOptimWrapper",
    constructor="mmuav.DecayGroupsConstructor",
    clip_grad=dict(max_norm=10.0),
    optimizer=dict(type="SGD", lr=0.01, momentum=0.937, nesterov=True, weight_decay=5e-4, foreach=True),
)
default_hooks = dict(
    param_scheduler=dict(
        type="mmuav.ScheduleHook",
        shape="cosine",
        final=0.01,
        warmup_epochs=3,
        warmup_momentum=0.8,
        warmup_bias_lr=0.1,
        nominal_batch=64,
    ),
)
custom_hooks = [dict(type="mmuav.EMAHook", decay=0.9999, ramp=2000)]
