from collections import OrderedDict
from collections.abc import Sequence

from torch import nn

from mmuav.models.backbones.staged import StagedBackbone
from mmuav.models.layers import C2PSA, SPPF, C3k2, Conv, SCDown
from mmuav.models.scales import scale_named
from mmuav.registry import MODELS

_DEPTHS = (1, 2, 2, 1)


@MODELS.register_module()
class YOLOv10Backbone(StagedBackbone):
    """Sizes n and s. Its C2f is a C3k2 with full-width Bottlenecks, and `attention` goes where it does in those."""

    def __init__(
        self,
        scale: str = "n",
        out_indices: Sequence[int] = (1, 2, 3),
        attention: dict | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        stem_width, *widths = scale_named(scale, "ns").channels(64, 128, 256, 512, 1024)
        stages = []
        for index, (before, width, depth) in enumerate(zip([stem_width, *widths], widths, _DEPTHS)):
            compact = index == 3 and scale == "s"
            unit = dict(type="mmuav.CIB") if compact else dict(type="mmuav.Bottleneck", expansion=1.0)
            layers: OrderedDict[str, nn.Module] = OrderedDict(
                down=Conv(before, width, 3, 2) if index < 2 else SCDown(before, width),
                block=C3k2(width, depth=depth, unit=unit, attention=attention),
            )
            if index == 3:
                layers.update(sppf=SPPF(width), psa=C2PSA(width))
            stages.append(nn.Sequential(layers))
        super().__init__(Conv(3, stem_width, 3, 2), stages, out_indices, init_cfg)
