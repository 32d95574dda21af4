_base_ = "any.py"

data = dict(
    paths=["data/visdrone"],
    where="VisDrone2019-DET is linked from github.com/VisDrone/VisDrone-Dataset; unpack its splits there.",
)

val_evaluator = dict(protocol="visdrone")
test_evaluator = val_evaluator
