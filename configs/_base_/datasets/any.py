# Any dataset that `mmuav data check` reads. Classes, their count and the detection caps follow from it.
data = dict(paths=[], class_map=[], frame_stride=1, split_seed=0, where=None)

test_pipeline = [
    dict(type="LoadImageFromFile", _scope_="mmuav"),
    dict(type="mmuav.Letterbox", size=640),  # set from `framing` when a run starts
    dict(type="mmuav.PackInputs"),
]

# A batch size or worker count of None follows from the machine.
val_dataloader = dict(
    batch_size=None, num_workers=None, dataset=dict(type="mmuav.FrameDataset", split="val", pipeline=test_pipeline)
)
test_dataloader = val_dataloader
val_evaluator = dict(type="mmuav.DetectionMetric")
test_evaluator = val_evaluator
