import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from mmengine.dataset import Compose

from mmuav.datasets.base import RecordDataset
from mmuav.errors import UserError
from mmuav.geometry.framing import PAD_VALUE
from mmuav.registry import DATASETS


@DATASETS.register_module()
class FrameDataset(RecordDataset):
    """Whole frames through a `pipeline`, for validation and testing."""

    def __init__(self, pipeline: Sequence[dict], **options: Any) -> None:
        super().__init__(**options)
        self.load, self.prepare = Compose(pipeline[:1]), Compose(pipeline[1:])

    def __getitem__(self, index: int) -> dict:
        record = self.records[index]
        results = dict(record=record, img_id=record.id, img_path=record.path)
        try:
            results = self.load(results)
        except (UserError, OSError) as error:
            warnings.warn(f"Scored as blank: {error}", stacklevel=1)
            results["img"] = np.full((record.height, record.width, 3), PAD_VALUE, np.uint8)
        return self.prepare(results)
