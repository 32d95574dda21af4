from collections import OrderedDict
from collections.abc import Sequence

from torch import nn

from mmuav.models.backbones.staged import StagedBackbone
from mmuav.models.layers import A2C2f, C3k2, Conv
from mmuav.models.scales import scale_named
from mmuav.registry import MODELS


@MODELS.register_module()
class YOLOv12Backbone(StagedBackbone):
    """Sizes n and s: YOLOv11's first two stages, then two of area attention. `attention` goes into all four."""

    def __init__(
        self,
        scale: str = "n",
        out_indices: Sequence[int] = (1, 2, 3),
        attention: dict | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        size = scale_named(scale, "ns")
        (stem_width, *downs), widths = size.channels(64, 128, 256, 512, 1024), size.backbone_channels()
        blocks = [C3k2(downs[i], widths[i], expansion=0.25, attention=attention) for i in (0, 1)]
        blocks += [A2C2f(downs[i], widths[i], 2, areas, attention=attention) for i, areas in ((2, 4), (3, 1))]
        stages = [
            nn.Sequential(OrderedDict(down=Conv(before, down, 3, 2), block=block))
            for before, down, block in zip([stem_width, *widths], downs, blocks)
        ]
        super().__init__(Conv(3, stem_width, 3, 2), stages, out_indices, init_cfg)
