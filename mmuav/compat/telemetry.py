"""OpenVINO and NNCF send usage data when they can import their telemetry package, and use a stub when not."""

import sys
from typing import Any

from mmuav.errors import import_optional


def import_without_telemetry(module: str) -> Any:
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    return import_optional(module, "openvino nncf")
