from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import put, sky

from mmuav import Detector


@pytest.mark.parametrize("backend", ["onnxruntime", "openvino"])
def test_frames_that_run_at_once_keep_their_own_results(exported, backend):
    boxes = [[20 + 8 * number, 40, 40 + 8 * number, 56] for number in range(24)]
    detector = Detector(exported, backend=backend, streams=3)
    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(detector, [put(sky(256, 128), box) for box in boxes]))
    assert np.allclose([one.boxes[0] for one in found], boxes, atol=3.5)
