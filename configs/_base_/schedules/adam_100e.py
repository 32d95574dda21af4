# The ResCBAM paper's recipe.
_base_ = "sgd_350e.py"

train_dataloader = dict(dataset=dict(degrees=10.0))
train_cfg = dict(max_epochs=100, val_interval=5, patience=15)
optim_wrapper = dict(
    optimizer=dict(_delete_=True, type="Adam", lr=5e-4, betas=(0.9, 0.999), weight_decay=1e-4, foreach=True)
)
default_hooks = dict(param_scheduler=dict(shape="step", milestones=(0.7, 0.9), warmup_bias_lr=0.0))
