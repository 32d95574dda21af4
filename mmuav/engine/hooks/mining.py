from typing import Any

from mmengine.hooks import Hook

from mmuav.registry import HOOKS


@HOOKS.register_module()
class MiningHook(Hook):
    """Remembers where the model took background for an object, so that later crops go back there.

    The scores come from the loss's own forward pass, so mining costs no extra one.
    """

    def __init__(self, min_score: float = 0.1, memory: int = 2048) -> None:
        self.min_score, self.memory = min_score, memory

    def after_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        worst = getattr(getattr(runner.plain_model, "bbox_head", None), "false_alarms", None)
        if worst is None:
            return
        loop, worst = runner.train_loop, worst.cpu().numpy()
        hardest = worst[(-worst[:, 0]).argsort(kind="stable")]
        spots = loop.dataset.spots_of(data_batch["origins"].numpy(), hardest[hardest[:, 0] > self.min_score, 1:])
        loop.state.hard_spots = [*loop.state.hard_spots, *spots.tolist()][-self.memory :]
