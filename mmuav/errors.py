"""The one exception that commands print without a traceback."""

import importlib
from types import ModuleType


class UserError(ValueError):
    """Something the user can put right. The message names the cause and the file."""


def import_optional(module: str, requirements: str) -> ModuleType:
    """Import an optional dependency, or say which arguments to `pip install` bring it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UserError(f"{error.name} is not installed. Run: pip install {requirements}") from error
