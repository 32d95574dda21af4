"""OpenVINO's CPU plugin gives its loading thread a signal stack that lies in the plugin's own memory.

If another thread then unloads the plugin, as the garbage collector may, the next signal crashes the process.
One core that lives as long as the process keeps it loaded.
"""

import functools
from typing import Any

from mmuav.compat.telemetry import import_without_telemetry


@functools.cache
def lasting_core() -> Any:
    core = import_without_telemetry("openvino").Core()
    core.get_property("CPU", "FULL_DEVICE_NAME")  # loads the plugin
    return core
