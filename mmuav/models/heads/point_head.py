"""What anchor-free heads share: classes everywhere, boxes only at the points that need one."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from mmengine import dist
from mmengine.model import BaseModule
from mmengine.structures import InstanceData
from torch import Tensor, nn

from mmuav.errors import UserError, refuse_unread
from mmuav.models.assigners import build_assigner
from mmuav.models.assigners.base import Candidates, Predictions
from mmuav.models.assigners.grid import Grid, cell_centres
from mmuav.models.heads.mining import HARD_NEGATIVES, hard_negatives
from mmuav.models.heads.patches import rows_of, without_autocast
from mmuav.models.heads.selecting import any_above, select_cells
from mmuav.models.losses.adapting import build_loss, unreduced
from mmuav.models.samples import GroundTruth, above, ground_truth, instances_from
from mmuav.models.test_settings import TestSettings


class Regressed(NamedTuple):
    """The box branch's output `raw` [N, D] in fp32, at points with `centres` [N, 2] and `strides` [N, 1]."""

    raw: Tensor
    centres: Tensor
    strides: Tensor

    @property
    def origins(self) -> Tensor:
        return torch.cat([self.centres, self.centres], 1)


class Targets(NamedTuple):
    """For all P points: class `scores` [P, C], whether each is `background` [P], and its `class_weights` [P].

    For the N positives: their `rows` among the regressed points, `boxes` [N, 4] about those, and `weights` [N].
    """

    scores: Tensor
    background: Tensor
    class_weights: Tensor
    rows: Tensor
    boxes: Tensor
    weights: Tensor


class PointHead(BaseModule):
    """Subclasses fill `class_branches`, and say how a box is predicted, decoded and penalised.

    `loss_weights` are those of the class loss, the box loss and the subclass's own, where these set no `loss_weight`.
    `loss` and `predict` take what MMDetection's and MMYOLO's single-stage detectors pass.
    """

    def __init__(
        self,
        num_classes: int,
        strides: Sequence[int],
        assigner: dict | None = None,
        loss_cls: dict | None = None,
        loss_bbox: dict | None = None,
        loss_weights: Sequence[float] = (0.5, 7.5, 1.5),
        background_weight: float = 1.0,
        train_cfg: dict | None = None,
        test_cfg: dict | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.num_classes = num_classes
        self.strides = list(strides)
        self.loss_weights = loss_weights
        self.background_weight = background_weight
        self.settings = TestSettings.from_config(test_cfg)
        self.assigner = build_assigner(assigner_config(assigner, train_cfg), num_classes)
        scores, boxes = torch.zeros(2, num_classes), torch.tensor([[0.0, 0, 4, 4], [1, 1, 3, 3]])
        self.loss_cls = build_loss("loss_cls", loss_cls, "mmuav.BCELoss", loss_weights[0], (scores, scores))
        self.loss_bbox = build_loss("loss_bbox", loss_bbox, "mmuav.CIoULoss", loss_weights[1], (boxes, boxes))
        self.class_branches = nn.ModuleList()

    def regress(self, index: int, level: Tensor, cells: Tensor) -> Tensor:
        """The box branch's raw output [N, D] at `cells` of level `index`."""
        raise NotImplementedError

    def box_features(self, index: int, level: Tensor) -> Tensor:
        """The start of the box branch, where training runs it at every cell."""
        return level

    def regress_features(self, index: int, features: Tensor, cells: Tensor) -> Tensor:
        """The rest of the box branch."""
        return self.regress(index, features, cells)

    def decode(self, raw: Tensor) -> Tensor:
        """Boxes [N, 4] about their points, in strides."""
        raise NotImplementedError

    def raw_losses(self, raw: Tensor, boxes: Tensor) -> dict[str, Tensor]:
        """By name, the losses [N] that pull `raw` itself towards `boxes`, which are as `decode` gives them."""
        raise NotImplementedError

    def class_layer(self, channels: int, stride: int) -> nn.Conv2d:
        """A branch's last layer, starting at odds of five objects in a 640 x 640 image."""
        layer = nn.Conv2d(channels, self.num_classes, 1)
        nn.init.constant_(layer.bias, math.log(5 / self.num_classes / (640 / stride) ** 2))
        return layer

    def class_logits(self, levels: Sequence[Tensor]) -> list[Tensor]:
        return [branch(level) for branch, level in zip(self.class_branches, levels, strict=True)]

    def forward(self, levels: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """Class logits and raw boxes for every cell, each [B, C, H, W]."""
        boxes = []
        for index, level in enumerate(levels):
            cells = torch.arange(level[:, 0].numel(), device=level.device)
            boxes.append(self.regress(index, level, cells).unflatten(0, level[:, 0].shape).permute(0, 3, 1, 2))
        return self.class_logits(levels), boxes

    def regress_at(self, levels: Sequence[Tensor], cells: Sequence[Tensor], from_features: bool = False) -> Regressed:
        regress = self.regress_features if from_features else self.regress
        raw = [regress(index, *pair).float() for index, pair in enumerate(zip(levels, cells))]
        centres = [cell_centres(*triple) for triple in zip(levels, cells, self.strides)]
        strides = [torch.ones_like(centre[:, :1]) * stride for centre, stride in zip(centres, self.strides)]
        return Regressed(torch.cat(raw), torch.cat(centres), torch.cat(strides))

    def boxes_of(self, regressed: Regressed) -> Tensor:
        return self.decode(regressed.raw) * regressed.strides + regressed.origins

    def candidates(
        self, levels: Sequence[Tensor], logits: Sequence[Tensor], score_thr: Tensor | float
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Boxes, scores and labels of one image's points above `score_thr`, and a few more that `above` drops."""
        if not torch.jit.is_tracing() and not any_above(logits, score_thr):  # as in most frames, at most zooms
            nothing = levels[0].new_zeros(0, dtype=torch.float32)
            return nothing.view(0, 4), nothing, nothing.long()
        cells, scores, labels = select_cells(logits, score_thr, self.settings.nms_pre)
        return self.boxes_of(self.regress_at(levels, cells)), scores, labels

    @torch.no_grad()
    def best_boxes(self, levels: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Each image's best box [B, 4], and its score [B]."""
        images = torch.arange(len(levels[0]), device=levels[0].device)
        peaks = [logits.float().amax(1).flatten(1).max(1) for logits in self.class_logits(levels)]
        cells = [images * level[0, 0].numel() + peak.indices for level, peak in zip(levels, peaks)]
        boxes = self.boxes_of(self.regress_at(levels, cells)).unflatten(0, (len(levels), -1))
        logits, level = torch.stack([peak.values for peak in peaks]).max(0)
        return boxes[level, images], logits.sigmoid()

    def predict(self, levels: Sequence[Tensor], samples: Sequence[Any], rescale: bool = True) -> list[InstanceData]:
        logits = self.class_logits(levels)
        results = []
        for i, sample in enumerate(samples):
            one = [[x[i : i + 1] for x in maps] for maps in (levels, logits)]
            found = above(self.candidates(one[0], one[1], self.settings.score_thr), self.settings.score_thr)
            results.append(instances_from(found, self.settings, sample.metainfo, rescale))
        return results

    def dense(self, levels: Sequence[Tensor]) -> list[Tensor]:
        """The part of `loss` whose shapes follow from the images' alone: class logits [P, C], then `box_features`."""
        logits = torch.cat([rows_of(level) for level in self.class_logits(levels)]).float()
        return [logits, *(self.box_features(index, level) for index, level in enumerate(levels))]

    def loss(self, levels: Sequence[Tensor], samples: Any) -> dict[str, Tensor]:
        """Summed over the images of the global batch. Finite, and attached to every weight, with no boxes too."""
        logits, *features = self.dense(levels)
        grid = Grid(levels, self.strides)
        truth, ignored = ground_truth(samples, levels[0].device)
        candidates = self.assigner.candidates(grid, truth)
        regressed = self.regress_at(features, grid.split(candidates.points), from_features=True)
        # Half precision overflows on a 256 px box's area and cannot place a 1 px box.
        with without_autocast(logits):
            targets = self._targets(grid, truth, ignored, candidates, logits, regressed)
            sums = self._loss_sums(logits, regressed, targets)
            scale = _global_scale(len(levels[0]), targets.weights)
        outputs = {name: total * scale for name, total in sums.items()}
        if isinstance(samples, dict) and samples.get(HARD_NEGATIVES):
            scores = logits.detach().amax(1).sigmoid() * targets.background
            outputs[HARD_NEGATIVES] = hard_negatives(scores, grid, levels, self.strides)
        return outputs

    @torch.no_grad()
    def _targets(
        self,
        grid: Grid,
        truth: GroundTruth,
        ignored: GroundTruth,
        candidates: Candidates,
        logits: Tensor,
        regressed: Regressed,
    ) -> Targets:
        predicted = Predictions(logits[candidates.points], self.boxes_of(regressed), *regressed[1:])
        positives = self.assigner.assign(grid, truth, candidates, predicted)
        points = candidates.points[positives.rows]
        scores = torch.zeros_like(logits).index_put_((points, truth.labels[positives.objects]), positives.weights)

        counted = torch.ones_like(logits[:, 0]).index_fill_(0, grid.touching(ignored.images, ignored.boxes), 0)
        if positives.ignored is not None:
            counted.index_fill_(0, candidates.points[positives.ignored], 0)
        # A point on an object is no background, even if it is no positive.
        background = counted.index_fill(0, torch.cat([grid.touching(truth.images, truth.boxes), points]), 0)
        class_weights = counted.index_fill(0, points, 1) + (self.background_weight - 1) * background

        boxes = truth.boxes[positives.objects] - regressed.origins[positives.rows]
        return Targets(scores, background, class_weights, positives.rows, boxes, positives.weights)

    def _loss_sums(self, logits: Tensor, regressed: Regressed, targets: Targets) -> dict[str, Tensor]:
        raw, strides = regressed.raw.index_select(0, targets.rows), regressed.strides[targets.rows]
        box_losses = dict(
            loss_bbox=unreduced(self.loss_bbox, self.decode(raw) * strides, targets.boxes).sum(1),
            **self.raw_losses(raw, targets.boxes / strides),
        )
        return dict(
            loss_cls=(unreduced(self.loss_cls, logits, targets.scores) * targets.class_weights[:, None]).sum(),
            **{name: (losses * targets.weights).sum() for name, losses in box_losses.items()},
        )

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *args: Any) -> None:
        # Upstream loaders only log a mismatch, and would leave the class layer random.
        stored = state_dict.get(f"{prefix}class_branches.0.{len(self.class_branches[0]) - 1}.bias")
        if stored is not None and len(stored) != self.num_classes:
            raise UserError(
                f"The checkpoint has {len(stored)} classes and the config has {self.num_classes}. Use the config.py "
                "in the checkpoint's work directory, or fine-tune with `mmuav train --weights`."
            )
        super()._load_from_state_dict(state_dict, prefix, *args)


def assigner_config(own: dict | None, train_cfg: dict | None) -> dict:
    """Upstream's key, `train_cfg.assigner`, replaces the head's `own` if it names a type, and else amends it."""
    refuse_unread("model.train_cfg", train_cfg or {}, ["assigner"])
    stock = (train_cfg or {}).get("assigner") or {}
    return dict(stock) if "type" in stock else {**(own or {}), **stock}


def _global_scale(images: int, weights: Tensor) -> Tensor:
    """The factor by which the ranks' averaged gradients are those of one process with the whole batch."""
    totals = torch.stack([weights.new_full((), images), weights.sum()])
    dist.all_reduce(totals)
    return dist.get_world_size() * totals[0] / totals[1].clamp(min=1)
