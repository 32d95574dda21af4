# Kestrel on enlarged frames, and then a second look at its boxes by most of an ImageNet ResNet-18.
_base_ = "kestrel_n.py"

model = dict(
    second_look=dict(
        type="mmuav.SecondLook",
        backbone=dict(type="mmuav.TimmBackbone", model_name="resnet18.a1_in1k", pretrained=True, out_indices=[3]),
    )
)
train_dataloader = dict(dataset=dict(least_side=14, crop=96))
optim_wrapper = dict(paramwise_cfg=dict(custom_keys=dict(second_look=dict(lr_mult=0.05, orthogonal=False))))
