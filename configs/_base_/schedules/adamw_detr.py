# The RSB paper's data and length with upstream's optimiser for DETRs, which do not train by SGD.
_base_ = "sgd_350e.py"

train_dataloader = dict(batch_size=4)
optim_wrapper = dict(
    precision="fp32",
    clip_grad=dict(max_norm=0.1),
    optimizer=dict(_delete_=True, type="AdamW", lr=2e-4, weight_decay=1e-4),
)
default_hooks = dict(param_scheduler=dict(nominal_batch=16, warmup_bias_lr=0.0))
