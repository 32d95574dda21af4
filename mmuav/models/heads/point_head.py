"""What anchor-free heads share: classes everywhere, boxes only at the points that need one."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.dist import get_world_size
from mmengine.model import BaseModule
from mmengine.structures import InstanceData
from torch import Tensor, nn

from mmuav.errors import UserError
from mmuav.models.assigners.grid import Grid, cell_centres
from mmuav.models.ciou import complete_iou
from mmuav.models.heads.patches import rows_of
from mmuav.models.samples import IGNORED, TestSettings, above, instances_from, targets_from
from mmuav.registry import TASK_UTILS

_FALSE_ALARMS = 64  # kept from each batch, for mining


class PointHead(BaseModule):
    """Subclasses fill `class_branches`, and say how a box is predicted, decoded and penalised.

    `loss` and `predict` take what MMDetection's and MMYOLO's single-stage detectors pass.
    """

    shape_loss_name: str

    def __init__(
        self,
        num_classes: int,
        strides: Sequence[int],
        assigner: dict | None = None,
        loss_weights: Sequence[float] = (0.5, 7.5, 1.5),
        background_weight: float = 1.0,
        train_cfg: dict | None = None,
        test_cfg: dict | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.num_classes, self.strides, self.loss_weights = num_classes, list(strides), loss_weights
        self.assigner = TASK_UTILS.build({"type": "mmuav.TaskAlignedAssigner", **(assigner or {})})
        self.settings = TestSettings.from_config(test_cfg)
        self.background_weight = background_weight
        self.class_branches = nn.ModuleList()
        self.false_alarms: Tensor | None = None

    def regress(self, index: int, level: Tensor, cells: Tensor) -> Tensor:
        """The box branch's raw output [N, D] at `cells` of level `index`."""
        raise NotImplementedError

    def decode(self, raw: Tensor) -> Tensor:
        """Boxes [N, 4] about their points, in strides."""
        raise NotImplementedError

    def shape_loss(self, raw: Tensor, boxes: Tensor) -> Tensor:
        """The loss [N] beside CIoU that pulls `raw` towards `boxes`, which are as `decode` gives them."""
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

    def predict_at(self, levels: Sequence[Tensor], cells: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """Raw boxes in fp32 [N, D], and their points' positions [N, 4] (x, y, x, y) and strides [N, 1]."""
        raw = [self.regress(index, *pair).float() for index, pair in enumerate(zip(levels, cells))]
        centres = [cell_centres(*triple) for triple in zip(levels, cells, self.strides)]
        strides = [torch.ones_like(centre[:, :1]) * stride for centre, stride in zip(centres, self.strides)]
        joined = torch.cat(centres)
        return torch.cat(raw), torch.cat([joined, joined], 1), torch.cat(strides)

    def candidates(
        self, levels: Sequence[Tensor], logits: Sequence[Tensor], score_thr: Tensor | float
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Boxes, scores and labels of one image's points above `score_thr`: the best `nms_pre` of them at most.

        A few more come with them, whatever their scores: `above` drops those.
        """
        best = [level.float().flatten(2)[0].max(0) for level in logits]
        scores, labels = torch.cat([b.values for b in best]).sigmoid(), torch.cat([b.indices for b in best])
        sizes = [torch._shape_as_tensor(b.values)[0] for b in best]
        starts = torch.stack([sum(sizes[:index], sizes[0] * 0) for index in range(len(sizes))]).to(scores.device)
        # Runtimes mishandle empty tensors, so each level's first cell always goes through, and is dropped at the end.
        ranking = scores.index_fill(0, starts, 2.0)
        points = (ranking > score_thr).nonzero()[:, 0]
        kept = torch._shape_as_tensor(points)[0].clamp(max=self.settings.nms_pre + len(levels))
        points = points[ranking[points].topk(kept).indices]
        inside = [(points >= start) & (points < start + size) for start, size in zip(starts.unbind(), sizes)]
        by_level = [points[mask.nonzero()[:, 0]] for mask in inside]
        raw, centres, strides = self.predict_at(levels, [own - start for own, start in zip(by_level, starts.unbind())])
        points = torch.cat(by_level)
        return self.decode(raw) * strides + centres, scores[points], labels[points]

    def predict(self, levels: Sequence[Tensor], samples: Sequence[Any], rescale: bool = True) -> list[InstanceData]:
        logits, results = self.class_logits(levels), []
        for i, sample in enumerate(samples):
            one = [[x[i : i + 1] for x in maps] for maps in (levels, logits)]
            found = above(self.candidates(one[0], one[1], self.settings.score_thr), self.settings.score_thr)
            results.append(instances_from(found, self.settings, sample.metainfo, rescale))
        return results

    def loss(self, levels: Sequence[Tensor], samples: Any) -> dict[str, Tensor]:
        """Summed over the images of the global batch. Finite, and attached to every weight, with no boxes too."""
        grid, targets = Grid(levels, self.strides), targets_from(samples).to(levels[0].device)
        regions, objects = targets[targets[:, 1] == IGNORED], targets[targets[:, 1] != IGNORED]
        labels, truths = objects[:, 1].long(), objects[:, 2:]
        owners, paired = self.assigner.candidates(grid, objects[:, 0].long(), truths)
        points, slots = paired.unique(return_inverse=True)
        maps = self.class_logits(levels)
        raw, centres, strides = self.predict_at(levels, grid.split(points))

        # Half precision overflows on a 256 px box's area and cannot place a 1 px box.
        with torch.autocast(raw.device.type, enabled=False):
            logits = torch.cat([rows_of(level) for level in maps]).float()
            boxes = self.decode(raw)
            wanted = (truths[owners] - centres[slots]) / strides[slots]
            with torch.no_grad():
                distances = ((wanted[:, :2] + wanted[:, 2:]) * strides[slots]).norm(dim=1)
                scores, overlaps = logits[paired, labels[owners]].sigmoid(), complete_iou(wanted, boxes[slots])
                chosen, weights = self.assigner.select(owners, slots, scores, overlaps, distances)
                target = torch.zeros_like(logits).index_put_((paired[chosen], labels[owners[chosen]]), weights)
                counted = torch.ones_like(logits[:, 0])
                counted[self._points_on(grid, regions)] = 0
                background = counted.index_fill(0, self._points_on(grid, objects), 0)
                counted = (counted + (self.background_weight - 1) * background).index_fill(0, paired[chosen], 1)
                background = (background * logits.amax(1).sigmoid()).index_fill(0, paired[chosen], 0)
                self.false_alarms = self._highest(background, grid, levels)
            wanted, slots = wanted[chosen], slots[chosen]
            sums = (
                F.binary_cross_entropy_with_logits(logits, target, counted[:, None], reduction="sum"),
                ((1 - complete_iou(boxes[slots], wanted)) * weights).sum(),
                (self.shape_loss(raw[slots], wanted) * weights).sum(),
            )
            scale = len(levels[0]) * get_world_size() / weights.sum().clamp(min=1)
        names = ("loss_cls", "loss_bbox", self.shape_loss_name)
        return {name: total * weight * scale for name, total, weight in zip(names, sums, self.loss_weights)}

    @staticmethod
    def _points_on(grid: Grid, targets: Tensor) -> Tensor:
        """The points whose cells touch the boxes."""
        margin = grid.strides[:, None] / 2
        return grid.within(targets[:, 0].long(), targets[:, None, 2:4] - margin, targets[:, None, 4:] + margin)[1]

    def _highest(self, scores: Tensor, grid: Grid, levels: Sequence[Tensor]) -> Tensor:
        """[N, 4]: the score, image, x and y of the points that score highest."""
        points = scores.topk(min(_FALSE_ALARMS, len(scores)), sorted=False).indices.sort().values
        places = [
            torch.cat([(cells // level[0, 0].numel())[:, None], cell_centres(level, cells, stride)], 1)
            for cells, level, stride in zip(grid.split(points), levels, self.strides)
        ]
        return torch.cat([scores[points, None], torch.cat(places)], 1)

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *args: Any) -> None:
        # Upstream loaders only log a mismatch, and would leave the class layer random.
        stored = state_dict.get(f"{prefix}class_branches.0.{len(self.class_branches[0]) - 1}.bias")
        if stored is not None and len(stored) != self.num_classes:
            raise UserError(
                f"The checkpoint has {len(stored)} classes and the config has {self.num_classes}. Use the config.py "
                "in the checkpoint's work directory, or fine-tune with `mmuav train --weights`."
            )
        super()._load_from_state_dict(state_dict, prefix, *args)
