from collections import OrderedDict
from collections.abc import Sequence

from torch import nn

from mmuav.models.backbones.staged import StagedBackbone
from mmuav.models.layers import C2PSA, SPPF, Conv
from mmuav.models.layers.c3k2 import build_stage
from mmuav.models.layers.optional import optional_block
from mmuav.models.scales import scale_named
from mmuav.registry import MODELS


@MODELS.register_module()
class YOLOv11Backbone(StagedBackbone):
    """Four stages of a strided convolution and a C3k2; SPPF and C2PSA close the last.

    `block` configures or replaces the C3k2, and `shallow_block` does so in the first two stages alone, where the
    expansion is `shallow_expansion`. `down_attention` follows each strided convolution. Index 0 is the P2 output.
    """

    def __init__(
        self,
        scale: str = "n",
        out_indices: Sequence[int] = (1, 2, 3),
        block: dict | None = None,
        shallow_block: dict | None = None,
        shallow_expansion: float = 0.25,
        down_attention: dict | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        size = scale_named(scale)
        stem_width, *down_widths = size.channels(64, 128, 256, 512, 1024)
        widths = size.backbone_channels()
        stages = []
        for index, (before, down, width) in enumerate(zip([stem_width, *widths], down_widths, widths)):
            shallow = index < 2
            layers: OrderedDict[str, nn.Module] = OrderedDict(
                down=Conv(before, down, 3, 2),
                attention=optional_block(down_attention, down),
                block=build_stage(
                    (shallow_block or block) if shallow else block,
                    down,
                    width,
                    depth=size.depth,
                    expansion=shallow_expansion if shallow else 0.5,
                    c3k=size.c3k_everywhere or not shallow,
                ),
            )
            if index == 3:
                layers.update(sppf=SPPF(width), psa=C2PSA(width, size.depth))
            stages.append(nn.Sequential(layers))
        super().__init__(Conv(3, stem_width, 3, 2), stages, out_indices, init_cfg)
