# The bundled model's second stage: from kestrel_n_sky's weights, on scenes that are changed less.
_base_ = "kestrel_n_sky.py"

train_dataloader = dict(dataset=dict(objects=0.55, paste=0.4, light=1.0, blur=0.1, invert=0.1))
model = dict(bbox_head=dict(background_weight=4.0, loss_weights=(2.0, 3.0, 2.0)))
optim_wrapper = dict(optimizer=dict(lr=0.005))
train_cfg = dict(max_iters=6500)
