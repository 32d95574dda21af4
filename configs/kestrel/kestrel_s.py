_base_ = "kestrel_n.py"

pretrained = None
model = dict(backbone=dict(widths=(16, 32, 64, 96), depths=(1, 3, 3)), neck=dict(out_channels=(64, 64)))
