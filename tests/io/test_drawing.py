import numpy as np
from helpers import put, sky

from mmuav.io.drawing import draw


def test_an_inset_magnifies_its_object_and_hides_none():
    boxes = np.array([[600.0, 40, 608, 48], [20, 40, 28, 48]])
    drawn = draw(put(put(sky(640, 500), boxes[0]), boxes[1]), boxes, [0, 0], ["", ""])
    assert drawn[41:47, 601:607].max() == drawn[41:47, 21:27].max() == 20
    assert drawn[142:158, 582:598].max() == drawn[142:158, 42:58].max() == 20
