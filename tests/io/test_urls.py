import random
import string
from urllib.parse import quote

import pytest
from helpers import mmuav, refusal

from mmuav.errors import UserError
from mmuav.io.urls import Url
from mmuav.zoo import ASSETS


def shown(text, **options):
    try:
        url = Url(text, **options)
    except UserError as error:
        assert "%40" in str(error)
        return str(error)
    return f"{url} {url!r}"


@pytest.mark.parametrize(
    "address",
    [
        "rtsp://me:p@QZ/w?QZ@cam/1",
        "rtsp://me:12/QZ@cam/1",
        "rtsp://me:QZ",
        "rtsp://me:QZ12@cam/me/QZ12/1",
        "rtsp://cam/1?user=me&password=QZ",
        "rtsp://cam/1&pwd=QZ",
        "rtsp://cam/1;p=QZ",
        "rtsp://cam:554/1?password=p@QZ",
        "rtsp://cam/1?password=p&QZ#QZ",
        "rtsp://cam:554/1?user=a@example.org&token=QZ",
        "rtsp://cam/user=me_password=QZ_channel=1_stream=0.sdp",
        "rtsps://cam:7441/5nPr7QZmueGTKMP7?enableSrtp",
        "rtmp://cam/live/abcd-12QZ-efgh-5678",
        "srt://cam:8890?streamid=read:cam:me:QZ&passphrase=QZ",
    ],
)
def test_a_camera_shows_no_secret(address):
    assert "qz" not in shown(address, show_path=True).lower()


def test_a_webhook_shows_no_path():
    first, second = (Url(f"https://hooks.example/api/webhook/{secret}") for secret in ("abc", "abd"))
    assert str(first).startswith("https://hooks.example/...#") and str(first) != str(second)
    assert first.reveal() == "https://hooks.example/api/webhook/abc"


@pytest.mark.parametrize("written", ["a@b#c/%41", "a%40b%23c%2F%2541"])
def test_a_password_raw_or_encoded(written):
    url = Url(f"mqtt://me:{written}@broker:1883")
    assert (url.user, url.password, url.host, url.port) == ("me", "a@b#c/%41", "broker", 1883)
    assert (str(url), url.reveal()) == ("mqtt://broker:1883", "mqtt://me:a%40b%23c%2F%2541@broker:1883")


def test_any_password_reaches_its_own_host_or_none():
    rng = random.Random(0)
    for _ in range(3000):
        password = "".join(rng.choices([*string.punctuation, *"@/?#:1 ", "QZ", "QZ", "QZ"], k=rng.randint(1, 8)))
        assert Url(f"rtsp://me:{quote(password, safe='')}@cam/1").password == password
        text = shown(f"rtsp://me:{password}@cam:554/1", show_path=True)
        assert text.startswith(("rtsp://cam:554/1 ", "rtsp://...:", "An address")) and "QZ" not in text


@pytest.mark.parametrize("path", ["/cam/realmonitor?channel={}&subtype=0", "/v?unheard_of={}", "/user=a&pwd=b&ch={}"])
def test_cameras_are_told_apart(path):
    assert len({str(Url("rtsp://me:pw@cam" + path.format(number), show_path=True)) for number in (1, 2)}) == 2


@pytest.mark.parametrize("address", ["me:QZ@cam/1", "cam/1?token=QZ", "rtsp:/me:QZ@cam", "ftp://me:QZ@cam/1"])
def test_an_address_that_cannot_be_opened_is_not_repeated(address):
    assert "QZ" not in refusal("detect", address)


@pytest.mark.parametrize(
    "words", ["detect x --format coco {}", "detect x --size={}", "{}", "zoo a b {}", "detect x --s={}"]
)
def test_argparse_repeats_no_secret(words, capsys):
    with pytest.raises(SystemExit):
        mmuav(*words.format("rtsp://me:Q\\'QZ@cam/1").split())
    assert "error" in (printed := capsys.readouterr().err) and "QZ" not in printed


@pytest.mark.parametrize("option", ["--model", "--out"])
def test_an_address_in_the_wrong_place_is_not_repeated(option, tmp_path):
    assert "QZ" not in refusal("detect", ASSETS / "sample_clip.mp4", option, "rtsp://me:QZ@cam/1")
    assert not any(tmp_path.iterdir())
