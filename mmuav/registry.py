"""Child registries of MMEngine's, under the scope `mmuav`."""

import importlib
from typing import Any

from mmengine import registry as root

from mmuav.compat import adapt_upstream

adapt_upstream()
_LOCATIONS: list[str] = []


class _Registry(root.Registry):
    """A name with no scope may also be MMDetection's or MMYOLO's, so that their configs can be pasted as they are."""

    def get(self, key: str) -> Any:
        places = [key, f"mmdet.{key}", f"mmyolo.{key}"] if "." not in key else [key]
        self.import_from_location()
        # mmcv has transforms of the same names at the root, and those do not know MMDetection's boxes.
        if self.parent is root.TRANSFORMS and len(places) > 1 and key not in self.module_dict:
            del places[0]
        return next(filter(None, map(super().get, places)), None)


def _child(parent: root.Registry, *locations: str) -> root.Registry:
    _LOCATIONS.extend(locations)
    return _Registry(parent.name, parent=parent, scope="mmuav", locations=list(locations))


MODELS = _child(root.MODELS, "mmuav.models")
TASK_UTILS = _child(root.TASK_UTILS, "mmuav.models.assigners")
DATASETS = _child(
    root.DATASETS, "mmuav.datasets.frames", "mmuav.datasets.mosaics", "mmuav.datasets.crops", "mmuav.datasets.drawn"
)
TRANSFORMS = _child(root.TRANSFORMS, "mmuav.datasets.transforms.testing", "mmuav.datasets.transforms.weather")
RUNNERS = _child(root.RUNNERS, "mmuav.engine.runner")
LOOPS = _child(root.LOOPS, "mmuav.engine.train_loop", "mmuav.engine.val_loop")
HOOKS = _child(root.HOOKS, "mmuav.engine.hooks")
OPTIMIZERS = _child(root.OPTIMIZERS, "mmuav.engine.optim.muon")
OPTIM_WRAPPERS = _child(root.OPTIM_WRAPPERS, "mmuav.engine.optim.wrapper")
OPTIM_WRAPPER_CONSTRUCTORS = _child(root.OPTIM_WRAPPER_CONSTRUCTORS, "mmuav.engine.optim.groups")
METRICS = _child(root.METRICS, "mmuav.evaluation.metric")

# MMEngine looks for each of these under the default scope, and warns when it is absent.
DATA_SAMPLERS = _child(root.DATA_SAMPLERS, "mmuav")
EVALUATOR = _child(root.EVALUATOR, "mmuav")
FUNCTIONS = _child(root.FUNCTIONS, "mmuav")
LOG_PROCESSORS = _child(root.LOG_PROCESSORS, "mmuav")
MODEL_WRAPPERS = _child(root.MODEL_WRAPPERS, "mmuav")
PARAM_SCHEDULERS = _child(root.PARAM_SCHEDULERS, "mmuav")
VISBACKENDS = _child(root.VISBACKENDS, "mmuav")
VISUALIZERS = _child(root.VISUALIZERS, "mmuav")
WEIGHT_INITIALIZERS = _child(root.WEIGHT_INITIALIZERS, "mmuav")


def import_components() -> None:
    for location in _LOCATIONS:
        importlib.import_module(location)


def class_of(registry: root.Registry, config: dict) -> type:
    """The class that `config` would build, however its `type` is spelt."""
    name = config.get("type")
    with registry.switch_scope_and_registry(config.get("_scope_") or registry.scope) as scoped:
        found = scoped.get(name) if isinstance(name, str) else name
    if found is None:
        raise KeyError(f"{name} is not in the {registry.name} registry. A module of your own needs custom_imports.")
    return found
