"""The names in an export."""

METADATA_KEY = "mmuav"
FRAMES, THRESHOLD = "images", "score_thr"
OUTPUTS = ("boxes", "scores", "labels")
OPENVINO_FILE = "model.xml"
