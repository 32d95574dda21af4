import pytest
from helpers import zoo_model

from mmuav.models.detector import fold

BINS = 16  # the reference counts include 16 frozen weights that are constants here


def count(model):
    return sum(weight.numel() for weight in model.parameters()) + BINS


@pytest.mark.parametrize(
    ("scale", "trained", "folded"),
    [
        ("n", 2_624_080, 2_616_248),
        ("s", 9_458_752, 9_443_760),
        ("m", 20_114_688, 20_091_712),
        ("l", 25_372_160, 25_340_992),
        ("x", 56_966_176, 56_919_424),
    ],
)
def test_yolov11(scale, trained, folded):
    model = zoo_model("yolov11", 80, **{"model.backbone.scale": scale, "model.neck.scale": scale})
    assert (count(model), count(fold(model))) == (trained, folded)


@pytest.mark.parametrize(
    ("name", "trained", "folded"),
    [
        ("yolov11", 2_590_230, 2_582_542),
        ("rsb_yolov11", 2_344_622, 2_330_078),
        ("rescbam_yolov11", 2_691_548, 2_683_596),
    ],
)
def test_papers(name, trained, folded):
    model = zoo_model(name)
    assert (count(model), count(fold(model))) == (trained, folded)
