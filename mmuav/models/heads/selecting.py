"""The cells of one image that are worth a box, in operators that every runtime has."""

from collections.abc import Sequence

import torch
from torch import Tensor


def select_cells(
    logits: Sequence[Tensor], score_thr: Tensor | float, limit: int
) -> tuple[list[Tensor], Tensor, Tensor]:
    """The best `limit` cells above `score_thr`: their indices in each level, and in that order their scores and labels.

    Runtimes mishandle empty tensors, so each level's first cell comes too, whatever its score.
    """
    best = [level.float().flatten(2)[0].max(0) for level in logits]
    scores = torch.cat([level.values for level in best]).sigmoid()
    labels = torch.cat([level.indices for level in best])
    sizes = [torch._shape_as_tensor(level.values)[0] for level in best]
    starts = torch.stack([sum(sizes[:index], sizes[0] * 0) for index in range(len(sizes))]).to(scores.device)
    ranking = scores.index_fill(0, starts, 2.0)
    points = (ranking > score_thr).nonzero()[:, 0]
    kept = torch._shape_as_tensor(points)[0].clamp(max=limit + len(logits))
    points = points[ranking[points].topk(kept).indices]
    inside = [(points >= start) & (points < start + size) for start, size in zip(starts.unbind(), sizes)]
    by_level = [points[mask.nonzero()[:, 0]] for mask in inside]
    points = torch.cat(by_level)
    return [own - start for own, start in zip(by_level, starts.unbind())], scores[points], labels[points]
