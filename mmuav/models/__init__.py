"""Registry components. Importing this package registers them all."""

from mmuav.models import assigners, backbones, detector, heads, layers, necks, preprocessor

__all__ = ["assigners", "backbones", "detector", "heads", "layers", "necks", "preprocessor"]
