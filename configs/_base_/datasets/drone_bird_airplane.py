_base_ = "any.py"

data = dict(
    paths=["data/drone_bird_airplane"],
    where="The ResCBAM paper's own set is not public. It was drawn from Roboflow Universe (universe.roboflow.com): "
    "put a YOLO export with the classes drone, bird and airplane there.",
)
