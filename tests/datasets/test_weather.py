import numpy as np
import pytest
from helpers import put, sky

from mmuav.datasets.transforms.stock import apply_pipeline, build_pipeline
from mmuav.errors import UserError
from mmuav.registry import TRANSFORMS

NAMES = ["Rain", "Fog", "MotionBlur", "LowLight"]
BOX = np.array([[40.0, 50, 46, 55]])


def changed(name, image, strength=0.7, prob=1, seed=0, **results):
    np.random.seed(seed)
    return TRANSFORMS.build(dict(type=f"mmuav.{name}", prob=prob, strength=strength))(dict(img=image, **results))["img"]


@pytest.mark.parametrize("name", NAMES)
def test_it_follows_the_global_seed_and_its_strength_and_keeps_any_images_form(name):
    scene = put(sky(96, 80), BOX[0])
    scene.flags.writeable = False
    assert np.array_equal(changed(name, scene), changed(name, scene))
    assert not np.array_equal(changed(name, scene), changed(name, scene, seed=1))
    assert changed(name, scene, prob=0) is changed(name, scene, strength=0) is scene
    weak, strong = (np.abs(changed(name, scene, x) - scene.astype(int)).mean() for x in (0.2, 0.9))
    assert 0 < weak < strong
    for image in (scene[:1, :1], scene[:5, ::-3], scene[:, :, 0], scene[:, :, :1], scene.astype(np.float32)):
        result = changed(name, image, (0.1, 1))
        assert (result.shape, result.dtype) == (image.shape, image.dtype)


def test_each_has_its_own_effect():
    flat, scene = np.full((96, 96, 3), 90, np.uint8), put(sky(96, 96), [0, 0, 48, 96])
    rain = changed("Rain", flat).astype(int)
    assert np.abs(np.diff(rain, axis=1)).mean() > 1.5 * np.abs(np.diff(rain, axis=0)).mean() > 0
    assert changed("Fog", scene).std() < scene.std() / 2 and changed("Fog", flat).mean() > 130
    night = changed("LowLight", flat)[:, :, 1]
    assert night.mean() == pytest.approx(90 * 2 ** (-5 * 0.7 / 2.2), abs=1) and night.std() > 0.7
    assert np.array_equal(changed("MotionBlur", flat), flat)


@pytest.mark.parametrize("name", NAMES)
def test_a_tiny_object_stays_in_its_box(name):
    pipeline = build_pipeline([dict(type=f"mmuav.{name}", prob=1, strength=1)])
    blank = np.full((96, 96, 3), 200, np.uint8)
    for seed in range(20):
        without, (image, boxes, _) = (
            apply_pipeline(pipeline, (scene, BOX, np.zeros(1)), [], seed)
            for scene in (blank, put(blank.copy(), BOX[0]))
        )
        trace = np.abs(without[0].astype(int) - image).mean(2)
        centre = np.average(np.indices(trace.shape).reshape(2, -1), 1, trace.ravel())
        assert np.array_equal(boxes, BOX) and centre == pytest.approx([52, 42.5], abs=0.5)
        assert trace[50:55, 40:46].sum() > 0.65 * trace.sum() and trace.max() > 10


@pytest.mark.parametrize("options", [dict(prob=2), dict(strength=(0.8, 0.2)), dict(strength=5), dict(strength="hi")])
def test_settings_out_of_range_are_refused(options):
    with pytest.raises(UserError, match="Fog takes"):
        TRANSFORMS.build(dict(type="mmuav.Fog", **options))
