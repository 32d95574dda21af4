import torch
from torch import Tensor, nn

from mmuav.models.layers.conv import Conv
from mmuav.registry import MODELS


@MODELS.register_module()
class SPPF(nn.Module):
    """Spatial pyramid pooling by three max-pools in a row."""

    def __init__(self, in_channels: int, out_channels: int | None = None, kernel: int = 5) -> None:
        super().__init__()
        self.cv1 = Conv(in_channels, in_channels // 2)
        self.pool = nn.MaxPool2d(kernel, 1, kernel // 2)
        self.cv2 = Conv(in_channels // 2 * 4, out_channels or in_channels)

    def forward(self, x: Tensor) -> Tensor:
        parts = [self.cv1(x)]
        for _ in range(3):
            parts.append(self.pool(parts[-1]))
        return self.cv2(torch.cat(parts, 1))
