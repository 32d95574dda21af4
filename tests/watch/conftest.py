import secrets
from contextlib import ExitStack, closing

import pytest
from watch.rig import ENCODED, Camera, Server, Subscriber, Webhook

# MediaMTX takes a password with such characters only as its hash.
MEDIAMTX = """
rtspAddress: 127.0.0.1:{port}
rtspTransports: [tcp]
rtmp: false
hls: false
webrtc: false
srt: false
readTimeout: 120s
authInternalUsers:
- user: pilot
  pass: sha256:SsHIUbQSit3UHUYiCNE4yBPDtq9qdij5VivoqiZO4Vc=
  permissions: [{{action: publish}}, {{action: read}}]
paths: {{all_others: }}
"""


@pytest.fixture(scope="session")
def rtsp(tmp_path_factory):
    server = Server("mediamtx", MEDIAMTX, tmp_path_factory.mktemp("rtsp"))
    yield server
    server.kill()


@pytest.fixture
def camera(rtsp):
    """Makes a camera, at a new address or at that of an earlier one."""
    with ExitStack() as made:

        def make(image, url=None, **settings):
            url = url or f"rtsp://pilot:{ENCODED}@127.0.0.1:{rtsp.port}/camera{secrets.randbelow(10**8)}"
            made.callback((new := Camera(url, image, **settings)).unplug)
            return new

        yield make


@pytest.fixture
def broker(tmp_path):
    server = Server("mosquitto", "listener {port} 127.0.0.1\nallow_anonymous true\n", tmp_path, "-c")
    server.url = f"mqtt://127.0.0.1:{server.port}"
    yield server
    server.kill()


@pytest.fixture
def subscriber(broker):
    with closing(Subscriber(broker.port)) as client:
        yield client


@pytest.fixture
def webhook():
    with closing(Webhook()) as server:
        yield server
