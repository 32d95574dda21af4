from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from mmuav.errors import UserError
from mmuav.registry import MODELS

_STRIDES = (4, 8, 16, 32)


def _timm(model_name: str) -> Any:
    import timm  # which takes a while

    if not timm.is_model(model_name):
        raise UserError(f"model.backbone.model_name: timm has no model {model_name!r}")
    return timm


@MODELS.register_module()
class TimmBackbone(nn.Module):
    """A timm model's maps at strides 4 to 32, or those of its `out_indices`. `options` go to `timm.create_model`.

    `pretrained` is True for the published weights, or a file of them. Only a run that starts afresh loads them, so a
    checkpoint opens with no download.
    """

    def __init__(
        self, model_name: str, pretrained: bool | str = False, out_indices: Sequence[int] | None = None, **options: Any
    ) -> None:
        super().__init__()
        self.model_name = model_name
        self.pretrained = pretrained
        self.options = dict(options, features_only=True)
        if out_indices is None:
            strides = self._create().feature_info.reduction()
            out_indices = [index for index, stride in enumerate(strides) if stride in _STRIDES]
        self.options["out_indices"] = tuple(out_indices)
        self.body = self._create()

    @staticmethod
    def normalisation(config: dict) -> dict[str, Any]:
        published = _timm(config["model_name"]).get_pretrained_cfg(config["model_name"])
        return {key: [255 * value for value in getattr(published, key)] for key in ("mean", "std")}

    def _create(self, **weights: Any) -> Any:
        return _timm(self.model_name).create_model(self.model_name, **weights, **self.options)

    def init_weights(self) -> None:
        if not self.pretrained:
            return
        source = {} if self.pretrained is True else dict(pretrained_cfg_overlay=dict(file=str(self.pretrained)))
        try:
            trained = self._create(pretrained=True, **source)
        except Exception as error:  # the hub's, the file system's and timm's errors share no base class
            raise UserError(
                f"The pretrained weights of {self.model_name} cannot be loaded: {error}. `--weights none` needs none."
            ) from error
        self.body.load_state_dict(trained.state_dict())

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        maps = self.body(images)
        if getattr(self.body, "output_fmt", None) == "NHWC":
            return tuple(level.permute(0, 3, 1, 2) for level in maps)
        return tuple(maps)
