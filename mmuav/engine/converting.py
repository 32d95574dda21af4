"""An ultralytics YOLO11 checkpoint as one of ours."""

from pathlib import Path

from mmuav.checkpoints import build_model, describe, find_checkpoint, write_checkpoint
from mmuav.engine.config import load_config
from mmuav.engine.fit import set_classes
from mmuav.engine.transfer import transfer
from mmuav.engine.ultralytics_weights import read_ultralytics
from mmuav.errors import UserError


def convert(source: Path, out: Path, config_name: str | None = None) -> list[str]:
    """Into plain YOLOv11 of the same scale, or into `config_name` as far as layers match. Gives the report."""
    if out.exists():
        raise UserError(f"{out} exists. Choose a new file.")
    _, classes, scale = read_ultralytics(find_checkpoint(source))
    sizes = {f"model.{part}.scale": scale for part in ("backbone", "neck")}
    config = load_config(config_name) if config_name else load_config("yolov11", sizes)
    set_classes(config, classes)
    model = build_model(config.model, config.default_scope)
    report = transfer(model, classes, source)
    write_checkpoint(dict(meta=describe(config, classes), state_dict=model.state_dict()), out)
    return report
