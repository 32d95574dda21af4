from collections.abc import Sequence
from typing import Any

from mmuav.datasets.base import RecordDataset
from mmuav.datasets.transforms.stock import build_pipeline
from mmuav.registry import DATASETS


@DATASETS.register_module()
class FrameDataset(RecordDataset):
    """Whole frames through a `pipeline`, for validation and testing."""

    def __init__(self, pipeline: Sequence[dict], **options: Any) -> None:
        super().__init__(**options)
        self.pipeline = build_pipeline(pipeline)

    def __getitem__(self, index: int) -> dict:
        record = self.records[index]
        return self.pipeline(dict(record=record, img_id=record.id, img_path=record.path))
