# Small crops at the frames' own scale. Sizes left at None follow from the data.
_base_ = "../runtime.py"

train_dataloader = dict(
    batch_size=32,  # over all processes
    num_workers=None,
    dataset=dict(type="mmuav.CropDataset", split="train", framing=None, crop=None, scale=None),
)
train_cfg = dict(type="mmuav.TrainLoop", max_epochs=30, val_interval=5)
optim_wrapper = dict(
    type="mmuav.MixedOptimWrapper",
    constructor="mmuav.DecayGroupsConstructor",
    clip_grad=dict(max_norm=800.0),  # the loss is summed over the batch
    optimizer=dict(type="mmuav.Muon", lr=0.01, weight_decay=0.05),
)
default_hooks = dict(param_scheduler=dict(type="mmuav.ScheduleHook", shape="linear", warmup_epochs=0, warmup_iters=40))
custom_hooks = [dict(type="mmuav.EMAHook", decay=0.99, ramp=500), dict(type="mmuav.MiningHook")]
