import numpy as np
from helpers import put, sky

from mmuav.io.drawing import draw, legible


def test_an_inset_magnifies_its_object_and_hides_none():
    boxes = np.array([[600.0, 40, 608, 48], [20, 40, 28, 48]])
    drawn = draw(put(put(sky(640, 500), boxes[0]), boxes[1]), boxes, [0, 0], ["", ""])
    assert drawn[41:47, 601:607].max() == drawn[41:47, 21:27].max() == 20
    assert drawn[142:158, 582:598].max() == drawn[142:158, 42:58].max() == 20


def test_names_in_any_script_can_be_told_apart():
    names, box = ["无人机", "直升机", "드론", "참새", "дрон", "ptáci"], np.array([[50.0, 50, 90, 90]])
    assert len({draw(sky(200, 100), box, [0], [name]).tobytes() for name in names}) == len(names)
    assert legible("无人机 0.90 дрон") == "WuRenJi 0.90 дрон"
