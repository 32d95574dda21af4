# The bundled model. In the Halmstad videos the background gives the class away, so objects are pasted across scenes.
_base_ = "kestrel_n.py"

data = dict(frame_stride=20)
framing = dict(size=960, max_zoom=1.0)
train_dataloader = dict(dataset=dict(crop=96, objects=0.4, paste=1.0, light=1.2, blur=0.2))
model = dict(bbox_head=dict(background_weight=8.0))
train_cfg = dict(max_iters=4500, val_interval=100)
