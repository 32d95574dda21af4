"""mmcv-lite has no compiled `mmcv._ext`, which `mmdet.models` imports. Supply it from `torch_ops`."""

import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from mmuav.errors import UserError


class MissingOperator(UserError, NotImplementedError):
    pass


class Extension(ModuleType):
    def __getattr__(self, name: str) -> Callable:
        if name.startswith("__"):
            raise AttributeError(name)

        def operator(*args: Any, **kwargs: Any) -> Any:
            from mmuav.compat import torch_ops  # torchvision takes a while to import

            if not hasattr(torch_ops, name):
                raise MissingOperator(f"The operator {name} needs a compiled build of mmcv; mmcv-lite lacks it.")
            return getattr(torch_ops, name)(*args, **kwargs)

        return operator


def supply_extension() -> None:
    """For a checkout that is not installed. An install has `mmcv_ext.py` in mmcv's own folder."""
    name = "mmcv._ext"
    package = importlib.util.find_spec("mmcv")  # found, not imported: importing mmcv takes a while
    if package and not importlib.machinery.PathFinder.find_spec(name, package.submodule_search_locations):
        extension = Extension(name)
        extension.__spec__ = importlib.machinery.ModuleSpec(name, None)
        sys.modules.setdefault(name, extension)
