_base_ = "any.py"

data = dict(
    paths=["data/dut_anti_uav"],
    where="DUT Anti-UAV is linked from github.com/wangdongdut/DUT-Anti-UAV; unpack train, val and test there.",
)
