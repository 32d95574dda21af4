"""A second stage that scores a detector's boxes again, each from an enlarged chip of the image."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from mmengine.model import BaseModule
from torch import Tensor, nn

from mmuav.models.heads.patches import without_autocast
from mmuav.models.heads.selecting import best_first
from mmuav.models.losses.ciou import paired_iou, sizes
from mmuav.models.motion_input import COLOURS
from mmuav.models.samples import GroundTruth
from mmuav.registry import MODELS

_CONTEXT, _MARGIN = 1.5, 24  # a chip shows this many times a box's long side, and these pixels more
_WRONG_IOU, _RIGHT_IOU = 0.25, 0.65  # between them the target rises from 0 to 1
_SAME_IOU = 0.5


def _all_ious(first: Tensor, second: Tensor) -> Tensor:
    """[N, M]"""
    pairs = torch.broadcast_tensors(first[:, None], second[None])
    return paired_iou(*(boxes.reshape(-1, 4) for boxes in pairs)).reshape(first.shape[0], second.shape[0])


@MODELS.register_module()
class SecondLook(BaseModule):
    """A box's score becomes the geometric mean of its own and that of a `backbone` on a `chip` pixels wide.

    It looks at those of the best `limit` boxes that score over `min_score` and repeat no better one. A training step
    teaches it `share` of the images' best boxes: half objects, half the worst false alarms. It leaves alone any class
    of which it has seen no object.
    """

    def __init__(
        self,
        num_classes: int,
        backbone: dict,
        chip: int = 48,
        share: float = 0.375,
        min_score: float = 0.03,
        limit: int = 200,
    ) -> None:
        super().__init__()
        self.backbone = MODELS.build(backbone)
        self.chip = chip
        self.share = share
        self.min_score = min_score
        self.limit = limit
        with torch.no_grad():
            features = self.backbone.eval()(torch.zeros(1, COLOURS, chip, chip))[-1].numel()
        self.backbone.train()
        self.classify = nn.Linear(features, num_classes)
        nn.init.zeros_(self.classify.bias)
        nn.init.normal_(self.classify.weight, std=1e-3)
        self.register_buffer("taught", torch.zeros(num_classes))

    def chips(self, images: Tensor, boxes: Tensor) -> Tensor:
        """[B x N, 3, chip, chip] about `boxes` [B, N, 4] in `images` [B, C, H, W], each less its mean colour."""
        steps = torch.linspace(-0.5, 0.5, self.chip, device=boxes.device)
        flat = boxes.reshape(-1, 4)
        window = _CONTEXT * sizes(flat).amax(1, keepdim=True) + _MARGIN
        across, down = (
            (flat[:, axis, None] + flat[:, axis + 2, None] + 2 * window * steps) / images.shape[3 - axis] - 1
            for axis in (0, 1)
        )
        grid = torch.stack(torch.broadcast_tensors(across[:, None], down[:, :, None]), 3)
        grid = grid.reshape(images.shape[0], -1, self.chip, 2)
        strips = F.grid_sample(images[:, :COLOURS].float(), grid, padding_mode="border", align_corners=False)
        chips = strips.permute(0, 2, 3, 1).reshape(-1, self.chip, self.chip, COLOURS).permute(0, 3, 1, 2)
        return chips - chips.mean((2, 3), keepdim=True)

    def forward(self, images: Tensor, boxes: Tensor) -> Tensor:
        """Class logits [B x N, classes]."""
        chips = self.chips(images, boxes).to(self.classify.weight.dtype)
        return self.classify(self.backbone(chips)[-1].flatten(1)).float()

    def loss(self, images: Tensor, best: Sequence[Tensor], truth: GroundTruth, ignored: GroundTruth) -> Tensor:
        """`best` is each image's best box [B, 4] and its score [B]. Summed over the batch, as our other losses are."""
        boxes, scores = best
        with without_autocast(boxes):
            targets = self._targets(boxes, truth)
            own = ignored.images == torch.arange(len(boxes), device=boxes.device)[:, None]
            counted = ((_all_ious(boxes, ignored.boxes) * own).sum(1) == 0).float()
        found = (targets.amax(1) > 0).float()
        half = max(round(self.share * len(images) / 2), 1)
        objects = (found * counted).argsort(descending=True, stable=True)[:half]
        rows = torch.cat([objects, (scores * (1 - found) * counted).topk(half).indices])
        self.taught.copy_(torch.maximum(self.taught, (targets[rows] > 0).any(0)))
        logits = self(images[rows], boxes[rows, None])
        losses = F.binary_cross_entropy_with_logits(logits, targets[rows], reduction="none")
        return len(images) * (losses.sum(1) * counted[rows]).mean()

    def _targets(self, boxes: Tensor, truth: GroundTruth) -> Tensor:
        """[B, classes]: how well each image's box fits an object of each class."""
        fits = ((paired_iou(boxes[truth.images], truth.boxes) - _WRONG_IOU) / (_RIGHT_IOU - _WRONG_IOU)).clamp(0, 1)
        targets = boxes.new_zeros(len(boxes) * len(self.taught))
        return targets.scatter_reduce(0, truth.images * len(self.taught) + truth.labels, fits, "amax").view(
            len(boxes), -1
        )

    def first_threshold(self, score_thr: Tensor | float) -> Tensor | float:
        """The least first score that can end above `score_thr`."""
        if isinstance(score_thr, Tensor):
            return torch.minimum(score_thr, (score_thr * score_thr).clamp(min=self.min_score))
        return min(score_thr, max(score_thr**2, self.min_score))

    def rescore(self, image: Tensor, boxes: Tensor, scores: Tensor, labels: Tensor) -> tuple[Tensor, ...]:
        """One `image`'s candidates, with new scores. Those that repeat a better one get 0."""
        if not torch.jit.is_tracing() and not (scores > self.min_score).any():
            return boxes, scores, labels
        # Runtimes mishandle empty tensors, so a box that scores nothing comes too, and is looked at.
        boxes, scores, labels = F.pad(boxes, (0, 0, 1, 0)), F.pad(scores, (1, 0)), F.pad(labels, (1, 0))
        ranking = F.pad(scores[1:], (1, 0), value=2.0)
        rows = (ranking > self.min_score).nonzero()[:, 0]
        rows = rows[best_first(ranking[rows], self.limit)]
        alike = (_all_ious(boxes[rows], boxes[rows]) > _SAME_IOU) & (labels[rows][:, None] == labels[rows][None])
        repeats = alike.float().tril(-1).sum(1) > 0
        looked = rows[(~repeats).nonzero()[:, 0]]
        first, label = scores[looked], labels[looked]
        second = self(image, boxes[looked][None]).gather(1, label[:, None])[:, 0].sigmoid()
        joined = torch.where(self.taught[label] > 0.5, (first * second).sqrt(), first)
        return boxes, scores.scatter(0, rows, 0.0).scatter(0, looked, joined), labels
