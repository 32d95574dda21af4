import torch.nn.functional as F
from torch import Tensor


def upsample_to(x: Tensor, finer: Tensor) -> Tensor:
    """Nearest-neighbour enlargement to the next level, which upstream backbones may give an odd size."""
    return F.interpolate(x, size=finer.shape[2:], mode="nearest")
