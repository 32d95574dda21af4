"""Find small drones in camera images. Importing this package loads neither torch nor OpenMMLab."""

import importlib
from typing import Any

__version__ = "0.3.0"
_HOMES = dict(
    Detector="mmuav.inference.detector",
    train="mmuav.apis.training",
    test="mmuav.apis.testing",
    export="mmuav.apis.exporting",
)
__all__ = ["Detector", "export", "register_all_modules", "test", "train"]


def register_all_modules() -> None:
    """Adapt OpenMMLab to today's torch and put every component in its registry, under the scope `mmuav`."""
    from mmuav.registry import import_components

    import_components()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mmuav' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
