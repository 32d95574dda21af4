"""An ultralytics checkpoint as one of ours."""

from pathlib import Path

from mmuav.checkpoints.format import describe, find_checkpoint, write_checkpoint
from mmuav.checkpoints.transfer import transfer
from mmuav.checkpoints.ultralytics import read_ultralytics
from mmuav.engine.config import load_config
from mmuav.engine.fit import set_classes
from mmuav.errors import UserError
from mmuav.models.building import build_model
from mmuav.models.resolving import resolve_spec


def _shapes(weights: dict) -> dict:
    return {key: tensor.shape for key, tensor in weights.items() if tensor.ndim}


def convert(source: Path, out: Path, config_name: str | None = None) -> list[str]:
    """Whole into the same model, or into `config_name` as far as layers match. Gives the report."""
    if out.exists():
        raise UserError(f"{out} exists. Choose a new file.")
    imported = read_ultralytics(find_checkpoint(source))
    sizes, classes = {f"model.{part}.scale": imported.scale for part in ("backbone", "neck")}, imported.classes
    config = load_config(config_name) if config_name else load_config(imported.config, sizes)
    set_classes(config, classes)
    model = build_model(config.model, config.default_scope)
    if not config_name and _shapes(model.state_dict()) != _shapes(imported.weights):
        raise UserError(
            f"{source}: not a stock YOLOv10, YOLO11 or YOLO12. With --config, the layers that match are taken."
        )
    report = transfer(model, classes, source)
    spec = resolve_spec(config.model, classes, config.get("framing"))
    write_checkpoint(dict(meta=describe(config, spec), state_dict=model.state_dict()), out)
    return report
