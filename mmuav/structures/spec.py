"""All that a model needs besides its weights."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from mmuav.errors import UserError

FORMAT_VERSION = 2  # of checkpoints and exports alike


@dataclass(frozen=True)
class ModelSpec:
    """Resolved once, from a config and its data, and stored in checkpoints and exports.

    The defaults are what a file of format version 1 meant by leaving a field out.
    """

    classes: list[str]
    # The `Framing`.
    size: int | None
    max_zoom: float | None
    # Merging, and the caps after and before it.
    iou_thr: float
    max_detections: int
    max_candidates: int
    # The threshold with the best F1 on validation.
    score_thr: float = 0.25
    # An object longer than `largest` is found in a copy of the frame that is shrunk by one of `zooms`.
    zooms: Sequence[int] = (1,)
    largest: float = 0
    # What the network is fed: (pixel - mean) / std, in RGB order with `bgr_to_rgb`.
    mean: Sequence[float] = (0, 0, 0)
    std: Sequence[float] = (255, 255, 255)
    bgr_to_rgb: bool = True
    # Seconds to the past frames whose differences follow the colours.
    motion_gaps: Sequence[float] = ()
    # The side of the one square that an export takes, if it cannot take any size.
    input_side: int | None = None
    # The validation split that training took out of data that had none: its seed, and a key for each of its files.
    split_seed: int = 0
    held_out: Sequence[str] = ()

    def held_out_for(self, split_seed: int | None) -> Sequence[str]:
        """Another seed asks for another split."""
        return self.held_out if split_seed in (None, self.split_seed) else ()

    def to_json(self) -> str:
        return json.dumps(dict(format_version=FORMAT_VERSION, **asdict(self)))

    @classmethod
    def from_json(cls, text: str | None, path: Path) -> ModelSpec:
        try:
            fields = json.loads(text or "")
            version = fields.pop("format_version")
            spec = cls(**fields) if version <= FORMAT_VERSION else None
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise UserError(f"{path}: carries no classes or preprocessing. Make it with `mmuav export`.") from error
        if spec is None:
            raise UserError(f"{path}: format version {version} needs a newer mmuav")
        return spec
