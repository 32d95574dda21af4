"""mmcv-lite has no compiled `mmcv._ext`, which `mmdet.models` imports. Supply it from torchvision."""

import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from torch import Tensor


class _Extension(ModuleType):
    @staticmethod
    def nms(boxes: "Tensor", scores: "Tensor", iou_threshold: float, offset: int) -> "Tensor":
        from torchvision.ops import nms

        return nms(boxes.float() + boxes.new_tensor([0, 0, offset, offset]), scores.float(), iou_threshold)

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith("__"):
            raise AttributeError(name)

        def missing(*args: Any, **kwargs: Any) -> NoReturn:
            raise NotImplementedError(f"The operator {name} needs a compiled build of mmcv; mmcv-lite lacks it.")

        return missing


def supply_extension() -> None:
    name = "mmcv._ext"
    package = importlib.util.find_spec("mmcv")  # found, not imported: importing mmcv takes a while
    if package and not importlib.machinery.PathFinder.find_spec(name, package.submodule_search_locations):
        extension = _Extension(name)
        extension.__spec__ = importlib.machinery.ModuleSpec(name, None)
        sys.modules.setdefault(name, extension)
