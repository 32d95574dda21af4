"""What a model says of itself, stored as JSON inside each export."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from mmuav.errors import UserError

METADATA_KEY = "mmuav"
FORMAT_VERSION = 1
FRAMES, THRESHOLD = "images", "score_thr"
OUTPUTS = ("boxes", "scores", "labels")
OPENVINO_FILE = "model.xml"


@dataclass(frozen=True)
class ModelCard:
    """`size` and `max_zoom` are the `Framing`. `max_candidates` is the cap before merging."""

    classes: list[str]
    size: int | None
    max_zoom: float | None
    iou_thr: float
    max_detections: int
    max_candidates: int

    def to_json(self) -> str:
        return json.dumps(dict(format_version=FORMAT_VERSION, **asdict(self)))

    @classmethod
    def from_json(cls, text: str | None, path: Path) -> ModelCard:
        try:
            fields = json.loads(text or "")
            version = fields.pop("format_version")
            card = cls(**fields) if version <= FORMAT_VERSION else None
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise UserError(f"{path}: carries no classes or preprocessing. Make it with `mmuav export`.") from error
        if card is None:
            raise UserError(f"{path}: format version {version} needs a newer mmuav")
        return card
