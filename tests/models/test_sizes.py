import pytest
from helpers import zoo_model

from mmuav.models.detector import fold
from mmuav.models.layers import RVB, Conv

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


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("rsb_b_rvb", 2_282_150),
        ("rsb_c_rc", 2_352_037),
        ("rsb_d_sbifpn", 2_721_022),
        ("rsb_e_rc_rvb", 2_335_438),
        ("rsb_f_rvb_sbifpn", 2_283_958),
        ("rsb_g_rc_sbifpn", 2_629_134),
        ("rsb_yolov11", 2_337_246),
        ("rsb_csa_shallow", 2_326_350),
        ("rsb_csa_deep", 2_294_854),
        ("rsb_narrow", 2_297_419),
        ("rsb_wide", 2_320_902),
        ("rsb_cbam", 2_296_306),
        ("rescbam_baseline", 2_582_737),
        ("rescbam_cbam", 2_607_201),
        ("rescbam_no_p2", 2_607_201),
        ("rescbam_p2_only", 2_659_132),
    ],
)
def test_ablations_as_the_papers_count_them(name, expected):
    assert as_the_papers_count(name) == expected


@pytest.mark.parametrize(("name", "millions"), [("rsb_scsa", 2.33), ("rsb_mlca", 2.32), ("rsb_msca", 2.37)])
def test_rival_attentions_round_to_the_papers_sizes(name, millions):
    assert round(as_the_papers_count(name) / 1e6, 2) == millions


def as_the_papers_count(name):
    """With batch norms folded, except inside RVB units."""
    model = zoo_model(name)
    inside = {part for unit in model.modules() if isinstance(unit, RVB) for part in unit.modules()}
    for module in model.modules():
        if isinstance(module, Conv) and module not in inside:
            module.fold()
    return count(model)
