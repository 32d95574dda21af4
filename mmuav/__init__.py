"""Find small drones in camera images. Importing this package loads neither torch nor OpenMMLab."""

from typing import Any

__version__ = "0.3.0"
__all__ = ["Detector", "register_all_modules"]


def register_all_modules() -> None:
    """Adapt OpenMMLab to today's torch and put every component in its registry, under the scope `mmuav`."""
    from mmuav.registry import import_components

    import_components()


def __getattr__(name: str) -> Any:
    if name == "Detector":
        from mmuav.inference.detector import Detector

        return Detector
    raise AttributeError(f"module 'mmuav' has no attribute {name!r}")
