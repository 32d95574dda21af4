from torch import Tensor

from mmuav.models.losses.base import Loss
from mmuav.models.losses.ciou import centre_offsets, sizes
from mmuav.registry import MODELS


@MODELS.register_module()
class NWDLoss(Loss):
    """1 - the normalised Wasserstein distance (Wang et al., 2021), which still slopes where tiny boxes do not overlap.

    `constant` is in pixels, and should be about the objects' size.
    """

    def __init__(self, constant: float = 12.8, reduction: str = "mean", loss_weight: float = 1.0) -> None:
        super().__init__(reduction, loss_weight)
        self.constant = constant

    def unreduced(self, pred: Tensor, target: Tensor) -> Tensor:
        squared = (centre_offsets(pred, target).square() + ((sizes(pred) - sizes(target)) / 2).square()).sum(1)
        return 1 - (-(squared + 1e-7).sqrt() / self.constant).exp()
