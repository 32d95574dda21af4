from pathlib import Path

from mmuav.compat.openvino_core import lasting_core
from mmuav.errors import UserError
from mmuav.inference.backends import openvino


class Runtime(openvino.Runtime):
    """OpenVINO keeps what follows a graph's last matrix product in fp32, and coordinates first appear there."""

    name, precision = "openvino_bf16", "bf16"

    def __init__(self, path: Path, streams: int = 1) -> None:
        if "BF16" not in lasting_core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
            raise UserError("This processor has no bf16 instructions. Use the back end `openvino`.")
        super().__init__(path, streams)
