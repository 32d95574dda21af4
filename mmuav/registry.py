"""Child registries of MMEngine's, under the scope `mmuav`."""

import importlib

from mmengine import registry as root

from mmuav.compat import adapt_upstream

adapt_upstream()
_LOCATIONS: list[str] = []


def _child(parent: root.Registry, *locations: str) -> root.Registry:
    _LOCATIONS.extend(locations)
    return root.Registry(parent.name, parent=parent, scope="mmuav", locations=list(locations))


MODELS = _child(root.MODELS, "mmuav.models")
TASK_UTILS = _child(root.TASK_UTILS, "mmuav.models.assigners")
DATASETS = _child(root.DATASETS, "mmuav.datasets.frames", "mmuav.datasets.mosaics", "mmuav.datasets.crops")
TRANSFORMS = _child(root.TRANSFORMS, "mmuav.datasets.transforms.pipeline")
RUNNERS = _child(root.RUNNERS, "mmuav.engine.runner")
LOOPS = _child(root.LOOPS, "mmuav.engine.train_loop", "mmuav.engine.val_loop")
HOOKS = _child(root.HOOKS, "mmuav.engine.hooks")
OPTIMIZERS = _child(root.OPTIMIZERS, "mmuav.engine.optim.muon")
OPTIM_WRAPPERS = _child(root.OPTIM_WRAPPERS, "mmuav.engine.optim.wrapper")
OPTIM_WRAPPER_CONSTRUCTORS = _child(root.OPTIM_WRAPPER_CONSTRUCTORS, "mmuav.engine.optim.wrapper")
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
