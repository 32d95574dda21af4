"""A config stored in a checkpoint is data. It may name registry components, and nothing else that runs."""

import importlib
import os
import re
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from mmengine.registry import MODELS

from mmuav.errors import UserError

_SCOPES = ("mmuav", "mmdet", "mmyolo", "mmengine")
# Values of `type` that choose a kind and are never looked up.
_KINDS = ("nms", "soft_nms", "norm", "value", "pseudo_collate", "default_collate")


def _entries(config: Any) -> Iterator[tuple[Any, Any]]:
    for key, value in config.items() if isinstance(config, dict) else enumerate(config):
        yield key, value
        if isinstance(value, dict | list | tuple):
            yield from _entries(value)


def check_components(config: dict, path: Path) -> None:
    """MMEngine imports any dotted `type` that it does not know, and calls it. A stored config may not do that."""
    scopes = (*_SCOPES, *MODELS.children)  # a project's own scope counts once the user has imported it
    for key, value in _entries(config):
        scope, _, name = str(value).rpartition(".")
        named = isinstance(value, str) and scope in ("", *scopes) and name[:1].isupper()
        if key == "type" and not (named or value in _KINDS):
            raise UserError(f"{path}: refused, because its config names {value!r}, which is no registry component")
        if key in ("_scope_", "scope", "default_scope") and value not in (None, *scopes):
            raise UserError(f"{path}: refused, because its config names the scope {value!r}")


def import_user_modules(meta: dict) -> None:
    """Of the modules that the run imported, those on the user's own PYTHONPATH that register one of its parts.

    What lies there can run in any case, so a checkpoint gains nothing by naming it.
    """
    folders = list(filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    parts = {str(value).rpartition(".")[2] for key, value in _entries([meta.get("model")]) if key == "type"}
    for name in (meta.get("custom_imports") or {}).get("imports", ()):
        *packages, module = str(name).split(".")
        found = PathFinder.find_spec(module, [os.path.join(folder, *packages) for folder in folders])
        if not (found and found.origin and found.origin.endswith(".py")):
            continue
        sources = Path(found.origin).parent.rglob("*.py") if found.submodule_search_locations else [Path(found.origin)]
        registered = rb"register_module\(.*\s+class (\w+)"
        if any(parts & set(map(bytes.decode, re.findall(registered, path.read_bytes()))) for path in sources):
            importlib.import_module(name)
