"""`mmuav.export`."""

from pathlib import Path

from mmuav.apis.arguments import ClassMap, Data, read_data
from mmuav.deploy.export import RUNTIMES, Exporter
from mmuav.errors import UserError


def export(
    model: str | Path,
    out: str | Path,
    *,
    format: str = "onnx",
    int8: bool = False,
    data: Data | None = None,
    max_loss: float = 0.01,
    class_map: ClassMap = None,
    frame_stride: int | None = None,
    split_seed: int | None = None,
) -> Path:
    """Keywords are the command's flags. Gives `out`, which `Detector` and `test` take."""
    if format not in RUNTIMES:
        raise UserError(f"The format must be {' or '.join(RUNTIMES)}, not {format!r}")
    if int8 != bool(data):
        raise UserError("--int8 and --data go together: INT8 is calibrated and scored on your data")
    exporter = Exporter(Path(model), format, Path(out))
    corpus = read_data(data, class_map, frame_stride, split_seed, exporter.spec) if data else None
    exporter.write(corpus, max_loss)
    return Path(out)
