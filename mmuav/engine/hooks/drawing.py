from pathlib import Path
from typing import Any

import cv2
from mmengine import dist
from mmengine.hooks import Hook

from mmuav.data.pixels import read_for_scoring
from mmuav.io.drawing import draw, jpeg
from mmuav.registry import HOOKS


@HOOKS.register_module()
class DrawingHook(Hook):
    """Draws test detections into `folder`, and with a `wait` in seconds, into a window."""

    def __init__(self, folder: str | None = None, wait: float | None = None, score_thr: float = 0.25) -> None:
        self.folder, self.wait, self.score_thr = folder, wait, score_thr

    def before_test(self, runner: Any) -> None:
        self._records = {record.id: record for record in runner.test_dataloader.dataset.records}

    def after_test_iter(self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        classes = runner.spec.classes
        for sample in outputs:
            found = sample.pred_instances[sample.pred_instances.scores >= self.score_thr].cpu().numpy()
            captions = [f"{classes[label]} {score:.2f}" for label, score in zip(found.labels, found.scores)]
            record = self._records[sample.img_id]
            image = draw(read_for_scoring(record), found.bboxes, found.labels.tolist(), captions)
            if self.folder:
                path = Path(runner.work_dir, self.folder, f"{Path(record.path).stem}_{Path(str(record.id)).name}.jpg")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(jpeg(image))
            if self.wait is not None and dist.is_main_process():
                cv2.imshow("mmuav", image)
                cv2.waitKey(round(1000 * self.wait))
