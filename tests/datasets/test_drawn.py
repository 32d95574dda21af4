import cv2
import numpy as np
import pytest
from helpers import make_dataset

from mmuav.data.reading import read_corpus
from mmuav.datasets.base import BatchRequest
from mmuav.errors import UserError
from mmuav.registry import DATASETS


def dataset_of(root, classes, **options):
    corpus = read_corpus(make_dataset(root, 8, 1, classes=classes))
    return DATASETS.build(dict(type="mmuav.DrawnCropDataset", framing={}, split="train", corpus=corpus, **options))


def test_drawn_objects_join_the_real_ones_under_the_data_s_own_label(tmp_path):
    plain, drawn = (dataset_of(tmp_path / str(mean), ["kite", "Drone"], drawn=mean) for mean in (0, 2))
    added = 0
    for step in range(20):
        request = BatchRequest(0, step, 1, range(1))
        before, after = (dataset.sample(request, None, np.random.default_rng(step)) for dataset in (plain, drawn))
        real = len(before.labels)
        assert np.array_equal(after.boxes[:real], before.boxes) and (after.labels[real:] == 1).all()
        for left, top, right, bottom in after.boxes[real:].round().astype(int):
            assert cv2.absdiff(after.image, before.image)[top : bottom + 1, left : right + 1].any()
            added += 1
    assert added > 15


def test_data_with_no_class_that_can_be_drawn_is_refused(tmp_path):
    with pytest.raises(UserError, match="--class-map 'UAV=drone'"):
        dataset_of(tmp_path, ["UAV"])
