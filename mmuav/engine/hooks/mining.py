from typing import Any

import torch
from mmengine.hooks import Hook

from mmuav.registry import HOOKS


@HOOKS.register_module()
class MiningHook(Hook):
    """Remembers where the model went wrong, so that later crops go back there.

    That is background scoring `above` one threshold, and objects scoring `below` another. The scores come from the
    loss's own forward pass, so mining costs no extra one.
    """

    def __init__(self, above: float = 0.1, below: float = 0.3, memory: int = 256) -> None:
        self.above, self.below, self.memory = above, below, memory

    def after_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        loop, head = runner.train_loop, getattr(runner.plain_model, "bbox_head", None)
        if head is None or getattr(head, "false_alarms", None) is None:
            return
        alarms = head.false_alarms[head.false_alarms[:, 0].argsort(descending=True, stable=True)]
        points = torch.cat([alarms[alarms[:, 0] > self.above], head.misses[head.misses[:, 0] < self.below]])
        spots = loop.dataset.spots_of(data_batch["origins"].numpy(), points[:, 1:].cpu().numpy())
        loop.state.hard_spots = [*loop.state.hard_spots, *spots.tolist()][-self.memory :]
