import torch
from torch import Tensor

from mmuav.models.losses.base import Loss
from mmuav.models.losses.ciou import centre_offsets, paired_iou, squared_hull_diagonal
from mmuav.registry import MODELS


@MODELS.register_module()
class WiseIoULoss(Loss):
    """Wise-IoU v3 (Tong et al., 2023): boxes of ordinary quality weigh most, and outliers and easy ones less.

    Quality is judged against a running mean of 1 - IoU, which moves by `momentum` each step.
    """

    def __init__(
        self,
        alpha: float = 1.9,
        delta: float = 3.0,
        momentum: float = 0.01,
        reduction: str = "mean",
        loss_weight: float = 1.0,
    ) -> None:
        super().__init__(reduction, loss_weight)
        self.alpha = alpha
        self.delta = delta
        self.momentum = momentum
        self.register_buffer("running_mean", torch.tensor(1.0))

    def unreduced(self, pred: Tensor, target: Tensor) -> Tensor:
        losses = 1 - paired_iou(pred, target)
        if self.training and len(losses):
            mean = losses.detach().mean()
            self.running_mean.lerp_(mean.where(mean.isfinite(), self.running_mean), self.momentum)
        distance = centre_offsets(pred, target).square().sum(1) / squared_hull_diagonal(pred, target).detach()
        outlierness = losses.detach() / self.running_mean
        gain = outlierness / (self.delta * self.alpha ** (outlierness - self.delta))
        return gain * distance.exp() * losses
