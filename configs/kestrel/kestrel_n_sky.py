# The bundled model: drawn objects among real ones, visible and thermal, with motion. See docs/model-card.md.
_base_ = "kestrel_n.py"

pretrained = None
framing = dict(size=960, max_zoom=2.0)
model = dict(
    motion_gaps=(0.07, 0.2),
    stills_at_rest=True,
    bbox_head=dict(loss_weights=(2.0, 3.0, 2.0), background_weight=3.0),  # naming an object is harder than boxing it
    test_cfg=dict(zooms=(1, 4, 16)),
)
data = dict(frame_stride=40)
train_dataloader = dict(
    dataset=dict(
        type="mmuav.DrawnCropDataset",
        crop=96,
        scale=(0.7, 1.5),
        objects=0.25,
        mined=0.25,
        paste=0.25,
        drawn=1.5,
        developed=0.7,
        thermal=0.15,
        light=0.8,
        motion=dict(dropped=0.6),
        crops_per_image=32,
        cache_gb=64.0,
    ),
)
train_cfg = dict(max_iters=26000, val_interval=1000)
custom_hooks = [dict(type="mmuav.EMAHook", decay=0.998, ramp=1000), dict(type="mmuav.MiningHook")]
