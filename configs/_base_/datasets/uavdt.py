_base_ = "any.py"

data = dict(
    paths=["data/uavdt"],
    where="UAVDT is published by Du et al. (ECCV 2018); unpack UAV-benchmark-M, its GT folder and M_attr there.",
)

val_evaluator = dict(protocol="uavdt")
test_evaluator = val_evaluator
