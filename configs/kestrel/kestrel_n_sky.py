# The bundled model. In the Halmstad videos the background and an object's colour give its class away, so objects are
# pasted across scenes, and dark is swapped for light.
_base_ = "kestrel_n.py"

data = dict(frame_stride=20)
framing = dict(size=960, max_zoom=1.0)
train_dataloader = dict(dataset=dict(crop=96, objects=0.45, paste=0.7, light=1.2, blur=0.2, invert=0.35, cache_gb=4.0))
model = dict(bbox_head=dict(background_weight=8.0))
train_cfg = dict(max_iters=9000, val_interval=100)
