custom_imports = dict(imports=["mmuav.registry"])
default_scope = "mmuav"
runner_type = "mmuav.Runner"
randomness = dict(seed=0)
# Forked loader workers start at once and share the image cache.
env_cfg = dict(cudnn_benchmark=True, mp_cfg=dict(mp_start_method="fork"), dist_cfg=dict(backend="nccl"))
visualizer = dict(type="mmdet.DetLocalVisualizer", vis_backends=[dict(type="LocalVisBackend")])
default_hooks = dict(
    logger=dict(type="mmuav.ProgressHook"),
    checkpoint=dict(type="mmuav.CheckpointHook"),
    sync_buffers=dict(type="SyncBuffersHook"),
)
val_cfg = dict(type="mmuav.ValLoop")
test_cfg = dict(type="mmuav.TestLoop")
load_from = None

# The long side of a frame as the model sees it, and the most that a small frame is enlarged.
# A run copies it into every Letterbox and training dataset.
framing = dict(size=None, max_zoom=None)
test_pipeline = [
    dict(type="LoadImageFromFile", _scope_="mmuav"),
    dict(type="mmuav.Letterbox"),
    dict(type="mmuav.PackInputs"),
]
# A batch size or worker count of None follows from the machine.
val_dataloader = dict(
    batch_size=None, num_workers=None, dataset=dict(type="mmuav.FrameDataset", split="val", pipeline=test_pipeline)
)
test_dataloader = val_dataloader
