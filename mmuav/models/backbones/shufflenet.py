from typing import Any

from mmengine.model import BaseModule
from torch import Tensor, nn

from mmuav.models.layers.conv import LeakyReLU
from mmuav.models.normalisation import IMAGENET_BGR
from mmuav.registry import MODELS


@MODELS.register_module()
class ShuffleNetBackbone(BaseModule):
    """torchvision's ShuffleNetV2 1.0x at strides 8 to 32, as NanoDet takes it: with leaky ReLUs, on BGR."""

    def __init__(self, init_cfg: dict | None = None) -> None:
        from torchvision.models import shufflenet_v2_x1_0  # which takes a while

        super().__init__(init_cfg)
        whole = shufflenet_v2_x1_0()
        for name in ("conv1", "maxpool", "stage2", "stage3", "stage4"):
            self.add_module(name, getattr(whole, name))
        for name, module in list(self.named_modules()):
            if isinstance(module, nn.ReLU):
                self.set_submodule(name, LeakyReLU())

    @staticmethod
    def normalisation(config: dict) -> dict[str, Any]:
        return IMAGENET_BGR

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        fine = self.stage2(self.maxpool(self.conv1(images)))
        middle = self.stage3(fine)
        return fine, middle, self.stage4(middle)
