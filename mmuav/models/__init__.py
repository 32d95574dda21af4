"""Registry components. Importing this package registers them all."""

from mmuav.models import (
    assigners,
    backbones,
    detector,
    detr,
    heads,
    layers,
    losses,
    necks,
    second_look,
    upstream_preprocessor,
)

__all__ = [
    "assigners",
    "backbones",
    "detector",
    "detr",
    "heads",
    "layers",
    "losses",
    "necks",
    "second_look",
    "upstream_preprocessor",
]
