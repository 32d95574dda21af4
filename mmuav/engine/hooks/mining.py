from typing import Any

import torch
from mmengine import dist
from mmengine.hooks import Hook
from torch import Tensor

from mmuav.datasets.crops import CropDataset
from mmuav.errors import UserError
from mmuav.models.heads.mining import HARD_NEGATIVES, KEPT
from mmuav.registry import HOOKS


def _of_all_ranks(points: Tensor, origins: Tensor, slots: range, batch_size: int) -> tuple[Tensor, Tensor]:
    """The global batch's, in one collective: each rank fills its own rows of tables that are summed."""
    rank, world = dist.get_dist_info()
    boundary = world * KEPT * 4
    tables = torch.zeros(boundary + batch_size * origins.shape[1], dtype=torch.float64)
    all_points = tables[:boundary].view(world, KEPT, 4)
    all_origins = tables[boundary:].view(batch_size, -1)
    all_points[rank, : len(points)] = points + torch.tensor([0, slots.start, 0, 0])
    all_origins[slots.start : slots.stop] = origins
    dist.all_reduce(tables)
    return all_points.flatten(0, 1).float(), all_origins


@HOOKS.register_module()
class MiningHook(Hook):
    """Remembers where the model took background for an object, so that later crops go back there.

    The scores come from the loss's own forward pass, so mining costs no extra one. Upstream's heads give none.
    """

    priority = "HIGHEST"  # it takes them out of the outputs, where other hooks expect only numbers

    def __init__(self, min_score: float = 0.1, memory: int = 2048) -> None:
        self.min_score = min_score
        self.memory = memory

    def before_train(self, runner: Any) -> None:
        if not isinstance(runner.train_dataloader.dataset, CropDataset):
            raise UserError("custom_hooks: MiningHook needs a CropDataset")

    def before_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None) -> None:
        data_batch["data_samples"][HARD_NEGATIVES] = True

    def after_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        if HARD_NEGATIVES not in outputs:
            return
        loop = runner.train_loop
        points, origins = outputs.pop(HARD_NEGATIVES).cpu(), data_batch["origins"]
        if dist.get_world_size() > 1:
            points, origins = _of_all_ranks(points, origins, loop.requests.slots, loop.batch_size)
        found = points.numpy()  # [N, 4]: score, image, x, y
        found = found[(-found[:, 0]).argsort(kind="stable")[:KEPT]]
        places = loop.dataset.locate({**data_batch, "origins": origins}, found[found[:, 0] > self.min_score, 1:])
        loop.state.hard_negatives = [*loop.state.hard_negatives, *places.tolist()][-self.memory :]
