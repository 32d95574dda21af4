import av
import cv2
import numpy as np
import pytest
from helpers import put, sky, write
from PIL import Image

from mmuav.inference.decoding import frames_of
from mmuav.inference.frames import Source
from mmuav.io.images import as_pixels, probe_image
from mmuav.io.videos import Video

PHOTO = put(sky(200, 100), [110, 50, 130, 60])


def thermal(seed=0, level=7700):
    """Counts that rise by 120 down the frame, and a 2 px spot that is 200 above the coldest."""
    counts = level + np.linspace(0, 116, 100)[:, None] + np.random.default_rng(seed).integers(0, 5, (100, 200))
    counts[50:52, 110:112] = level + 200
    return counts.astype(np.uint16)


def assert_shows_the_spot(pixels):
    grey = pixels[:, :, 0].astype(int)
    spot = grey[50:52, 110:112].min()
    assert pixels.dtype == np.uint8 and pixels.shape == (100, 200, 3)
    assert np.median(grey[-1]) - np.median(grey[0]) > 50 and spot - np.percentile(grey, 99) > 30


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P", "1"])
def test_a_pillow_image_is_as_its_file(mode, tmp_path):
    (exif := Image.Exif())[0x0112] = 6
    Image.fromarray(PHOTO).convert(mode).save("a.png", exif=exif)
    with Image.open("a.png") as image:
        assert np.array_equal(as_pixels(image), as_pixels("a.png")) and as_pixels(image).shape == (200, 100, 3)


@pytest.mark.parametrize("dtype", ["uint16", "int16", "int32", "float32", "float64"])
@pytest.mark.parametrize("channels", [1, 3])
def test_a_thermal_frame_is_stretched_alike_in_every_form(dtype, channels, tmp_path):
    counts, expected = np.dstack([thermal().astype(dtype)] * channels), as_pixels(thermal())
    assert_shows_the_spot(expected)
    assert probe_image(str(write(tmp_path / "a.tif", counts)))[:2] == (200, 100)
    assert np.array_equal(as_pixels("a.tif"), expected) and np.array_equal(as_pixels(counts), expected)
    assert np.array_equal(as_pixels(Image.fromarray(counts[:, :, 0])), expected)


@pytest.mark.parametrize("layout", ["gray16le", "gray14le"])
def test_16_bit_video_follows_the_same_rule(layout):
    with av.open("a.mkv", "w") as container:
        stream = container.add_stream("ffv1", 30)
        stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = 200, 100, layout
        container.mux(stream.encode(av.VideoFrame.from_ndarray(thermal(), layout)) + stream.encode())
    [frame] = frames_of(Source("a.mkv", "video"))
    assert np.array_equal(frame.image, Video("a.mkv").read(0))
    assert np.abs(frame.image.astype(int) - as_pixels(thermal())).max() <= 1


@pytest.mark.parametrize("seed", range(20))
def test_bad_pixels_and_units_do_not_hide_the_spot(seed):
    rng = np.random.default_rng(seed)
    counts = thermal(seed, rng.choice([900, 7700, 29315]))
    if seed % 2:
        counts = [counts / 100, counts / 100 - 273.15, counts / 65535][seed % 3]
    for bad in (np.nan, np.inf, -np.inf, -9999) if seed % 2 else (0, 16383, 65535):
        counts[rng.integers(1, 49, 5), rng.integers(200, size=5)] = bad
    counts[:, :4] = np.nan if seed % 2 else 0
    assert_shows_the_spot(as_pixels(counts))


@pytest.mark.parametrize("image", [PHOTO, PHOTO[:, :, 0], PHOTO // 16, np.zeros((4, 4), np.uint8)])
def test_a_picture_keeps_its_tones_at_any_depth(image):
    wide = image.astype(np.uint16)
    for variant in (wide * 257, wide << 8, image / 255, np.float32(image) / 255, np.float32(image), wide.astype(int)):
        assert np.array_equal(as_pixels(variant), as_pixels(image))


def test_a_true_16_bit_photo_keeps_its_high_byte():
    for image in (PHOTO, cv2.equalizeHist(PHOTO[:, :, 0])):
        deep = (image.astype(np.uint16) << 8) + np.random.default_rng(0).integers(256, size=image.shape, dtype="uint16")
        assert np.array_equal(as_pixels(deep), as_pixels(image))
