from torch import Tensor, nn


class Loss(nn.Module):
    """Weighs and reduces a subclass's `unreduced` losses as MMDetection does, so it serves stock heads too."""

    def __init__(self, reduction: str = "mean", loss_weight: float = 1.0) -> None:
        super().__init__()
        self.reduction = reduction
        self.loss_weight = loss_weight

    def unreduced(self, pred: Tensor, target: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(
        self,
        pred: Tensor,
        target: Tensor,
        weight: Tensor | None = None,
        avg_factor: float | None = None,
        reduction_override: str | None = None,
    ) -> Tensor:
        losses = self.loss_weight * self.unreduced(pred, target)
        if weight is not None:  # stock heads give a box one weight for each coordinate
            losses = losses * (weight.mean(-1) if weight.ndim > losses.ndim else weight)
        match reduction_override or self.reduction:
            case "none":
                return losses
            case "sum":
                return losses.sum()
            case _:
                return losses.sum() / (max(losses.numel(), 1) if avg_factor is None else avg_factor)
