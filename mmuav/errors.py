"""The one exception that commands print without a traceback."""

import difflib
import importlib
from collections.abc import Collection, Iterable
from types import ModuleType


class UserError(ValueError):
    """Something the user can put right. The message names the cause and the file."""


def import_optional(module: str, requirements: str) -> ModuleType:
    """Import an optional dependency, or say which arguments to `pip install` bring it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UserError(f"{error.name} is not installed. Run: pip install {requirements}") from error


def refuse_unread(place: str, keys: Iterable[str], read: Collection[str]) -> None:
    """Stop at a config key that nothing reads. `place` is the dotted key that holds them, if any."""
    for key in keys:
        if key not in read and key != "_scope_":
            close = difflib.get_close_matches(str(key), read, 1)
            advice = f"Did you mean {close[0]}?" if close else f"The keys there are: {', '.join(read)}"
            raise UserError(f"Nothing reads the config key {place}{'.' * bool(place)}{key}. {advice}")
