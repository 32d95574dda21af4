import torch
import torch.nn.functional as F
from torch import Tensor

from mmuav.models.losses.base import Loss
from mmuav.registry import MODELS


@MODELS.register_module()
class BCELoss(Loss):
    """Binary cross-entropy of logits, against soft targets of the same shape."""

    def unreduced(self, pred: Tensor, target: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(pred, target, reduction="none")


@MODELS.register_module()
class L1Loss(Loss):
    def unreduced(self, pred: Tensor, target: Tensor) -> Tensor:
        return (pred - target).abs()


@MODELS.register_module()
class DistributionFocalLoss(Loss):
    """Cross-entropy of logits [N, bins] with the two bins nearest each distance [N] (Li et al., 2020)."""

    def unreduced(self, pred: Tensor, target: Tensor) -> Tensor:
        nearness = F.relu(1 - (target[:, None] - torch.arange(pred.shape[1], device=pred.device)).abs())
        return -(pred.log_softmax(1) * nearness).sum(1)
