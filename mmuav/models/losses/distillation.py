"""How far a student's maps [B, C, H, W] are from a teacher's."""

import torch
import torch.nn.functional as F
from torch import Tensor

from mmuav.models.heads.patches import rows_of

_RIDGE = 1e-3
_FAINT = -7.0  # a logit below which scores need not agree


def unexplained_share(student: Tensor, teacher: Tensor, weights: Tensor) -> Tensor:
    """Of the teacher's variance, after the best linear map from the student's channels: from 0 to 1.

    Solving for the map leaves nothing to train or store, whatever the two widths. `weights` are [B, 1, H, W].
    """
    x, y, share = (rows_of(maps).float() for maps in (student, teacher, weights / weights.sum()))
    x, y = ((rows - (share * rows).sum(0)) * share.sqrt() for rows in (x, y))
    with torch.no_grad():  # at the optimum, the map's own change adds nothing to the gradient
        y = y / y.norm().clamp(min=1e-6)
        gram = x.T @ x
        gram.diagonal().add_(_RIDGE * gram.diagonal().mean() + 1e-9)
        mapping = torch.linalg.solve_ex(gram, x.T @ y).result
    return (x @ mapping - y).square().sum()


def logit_distance(student: Tensor, teacher: Tensor, weights: Tensor) -> Tensor:
    """The mean over cells and classes. Logits are compared, since what a teacher knows is mostly in low scores."""
    own, theirs = (F.softplus(logits.float() - _FAINT) for logits in (student, teacher))
    return (F.smooth_l1_loss(own, theirs, reduction="none") * weights).mean()
