_base_ = "any.py"

data = dict(
    paths=["data/cbd"],
    where="The Complex Background Dataset is linked from github.com/AdnanMunir338/UAV-AWID; unpack it there.",
)
