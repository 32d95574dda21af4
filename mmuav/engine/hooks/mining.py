from typing import Any

from mmengine.hooks import Hook

from mmuav.datasets.crops import CropDataset
from mmuav.errors import UserError
from mmuav.models.heads.mining import HARD_NEGATIVES
from mmuav.registry import HOOKS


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
        found = outputs.pop(HARD_NEGATIVES).cpu().numpy()  # [N, 4]: score, image, x, y
        found = found[(-found[:, 0]).argsort(kind="stable")]
        loop = runner.train_loop
        places = loop.dataset.locate(data_batch, found[found[:, 0] > self.min_score, 1:])
        loop.state.hard_negatives = [*loop.state.hard_negatives, *places.tolist()][-self.memory :]
