# Any dataset that `mmuav data check` reads. Classes, their count and the detection caps follow from it.
data = dict(paths=[], class_map=[], frame_stride=None, split_seed=0, where=None)

val_evaluator = dict(type="mmuav.DetectionMetric")
test_evaluator = val_evaluator
