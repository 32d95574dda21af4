"""The cells of one image that are worth a box, in operators that every runtime has."""

from collections.abc import Sequence

import torch
from torch import Tensor

_MAX_K = 3840  # of a TopK in TensorRT, which before 8.6 also wants K constant
_MAX_ROUNDS = 32


def best_first(scores: Tensor, limit: int) -> Tensor:
    """The indices of the highest of `scores` [N], none of which is negative: `limit` of them, or all N.

    An export takes them in rounds of a constant K. Where that would need too many rounds, it keeps all, unsorted.
    """
    if not torch.jit.is_tracing():
        return scores.topk(min(len(scores), limit)).indices
    if limit > _MAX_K * _MAX_ROUNDS:
        return torch.arange(scores.shape[0])
    sizes = [min(_MAX_K, limit - taken) for taken in range(0, limit, _MAX_K)]
    left = torch.cat([scores, scores.new_tensor([-1.0] * sizes[0])])
    rounds = []
    for size in sizes:
        rounds.append(torch.ops.aten.topk(left, size)[1])  # MMDeploy makes the K of `Tensor.topk` a variable
        left = left.scatter(0, rounds[-1], -1.0)
    return torch.cat(rounds)[: scores.shape[0]]


def any_above(logits: Sequence[Tensor], score_thr: Tensor | float) -> bool:
    return bool(torch.stack([level.max() for level in logits]).max().float().sigmoid() > score_thr)


def select_cells(
    logits: Sequence[Tensor], score_thr: Tensor | float, limit: int
) -> tuple[list[Tensor], Tensor, Tensor]:
    """The best `limit` cells above `score_thr`: their indices in each level, and in that order their scores and labels.

    Runtimes mishandle empty tensors, so each level's first cell comes too, whatever its score.
    """
    by_class = torch.cat([level.float().flatten(2) for level in logits], 2)[0]  # [classes, cells]
    scores = by_class.amax(0).sigmoid()
    sizes = [torch._shape_as_tensor(level)[2] * torch._shape_as_tensor(level)[3] for level in logits]
    starts = torch.stack([sum(sizes[:index], sizes[0] * 0) for index in range(len(sizes))])
    starts = starts.to(scores.device, non_blocking=True)
    ranking = scores.index_fill(0, starts, 2.0)
    points = (ranking > score_thr).nonzero()[:, 0]
    points = points[best_first(ranking[points], limit + len(logits))]
    inside = [(points >= start) & (points < start + size) for start, size in zip(starts.unbind(), sizes)]
    by_level = [points[mask.nonzero()[:, 0]] for mask in inside]
    points = torch.cat(by_level)
    labels = by_class.index_select(1, points).argmax(0)
    return [own - start for own, start in zip(by_level, starts.unbind())], scores[points], labels
