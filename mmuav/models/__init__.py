"""Registry components. Importing this package registers them all."""

from mmuav.models import assigners, backbones, detector, heads, layers, necks, preprocessor, upstream_preprocessor

__all__ = ["assigners", "backbones", "detector", "heads", "layers", "necks", "preprocessor", "upstream_preprocessor"]
