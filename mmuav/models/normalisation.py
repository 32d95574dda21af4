"""The mean and std that a backbone's pretrained weights expect."""

from typing import Any

from mmuav.registry import MODELS, class_of

_IMAGENET = dict(mean=(123.675, 116.28, 103.53), std=(58.395, 57.12, 57.375))
IMAGENET_BGR = {key: values[::-1] for key, values in _IMAGENET.items()} | dict(bgr_to_rgb=False)
_CAFFE = dict(mean=(103.53, 116.28, 123.675), std=(1, 1, 1), bgr_to_rgb=False)
_BYTES = dict(mean=(0, 0, 0), std=(1, 1, 1), bgr_to_rgb=False)
# Upstream's backbones do not say, so these are from the configs that their weights are published with. The first of
# a class's ancestors counts. An empty entry is the preprocessor's default, RGB from 0 to 1.
_UPSTREAM: dict[str, dict] = dict(
    CSPNeXt=IMAGENET_BGR,
    CSPDarknet=_BYTES,
    YOLOXCSPDarknet=_BYTES,
    PPYOLOECSPResNet=_IMAGENET,
    Darknet={},
    BaseBackbone={},
)


def is_pretrained(config: dict) -> bool:
    """Whether a part's `init_cfg` loads a checkpoint."""
    steps = config.get("init_cfg") or []
    return any("checkpoint" in step for step in ([steps] if isinstance(steps, dict) else steps))


def normalisation_for(backbone: dict) -> dict[str, Any]:
    """Options for the preprocessor. A backbone declares them with a static method `normalisation(config)`."""
    kind = class_of(MODELS, backbone)
    if declared := getattr(kind, "normalisation", None):
        return declared(backbone)
    if not is_pretrained(backbone):
        return {}
    if backbone.get("style") == "caffe":
        return _CAFFE
    return next((_UPSTREAM[base.__name__] for base in kind.__mro__ if base.__name__ in _UPSTREAM), _IMAGENET)
