import random
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest
from helpers import write_video
from watch.rig import decoded, scene

from mmuav.inference.frames import Source
from mmuav.watch.connection import Connection
from mmuav.watch.site import Timers
from mmuav.watch.timeline import Timeline

CLIP = Path("clips/a.mp4")


def numbered(count, **options):
    """MPEG-TS, whose ticks are RTSP's, with each frame's number as the place of a rectangle."""
    frames = [
        scene([number % 100, number // 100 * 10, number % 100 + 8, 60], size=(128, 64)) for number in range(count)
    ]
    return write_video(Path("camera.ts"), frames, **{"sc_threshold": "0", "bf": "0", **options})


def connect(video, timers=None):
    with av.open(str(video)) as container:
        connection = Connection(Source(str(video), "video"), container.streams.video[0], timers or Timers())
        return connection, [packet for packet in container.demux(video=0) if packet.size]


def record(connection, packets, alert_at):
    for number, packet in enumerate(packets):
        connection.add(packet)
        if number == alert_at:
            connection.next_frame()
            assert connection.recorder.start(CLIP)
    connection.recorder.stop(CLIP)
    return decoded(CLIP)


@pytest.mark.parametrize("b_frames", ["0", "2"])
def test_a_clip_starts_at_the_keyframe_before_and_copies_every_frame(b_frames):
    video = numbered(570, g="300", bf=b_frames)
    frames = record(*connect(video), alert_at=540)
    assert len(frames) == 270
    for copy, original in zip(frames, decoded(video)[300:]):
        assert np.array_equal(copy.to_ndarray(), original.to_ndarray())
    assert np.allclose(np.diff([frame.time for frame in frames]), 1 / 30, atol=1e-3)


def test_a_clip_has_its_lead_and_its_limit():
    frames = record(*connect(numbered(300, g="30"), Timers(before=2, longest_clip=3)), alert_at=160)
    assert len(frames) == pytest.approx(160 - 90 + 90, abs=2)


@pytest.mark.parametrize(
    "times",
    [
        [27000, *range(3000, 180000, 3000)],
        [0, 3000, 3000, *range(9000, 180000, 3000)],
        [0, 3000, 3000, *range(6000, 177000, 3000)],
        [0, 3000, None, *range(9000, 180000, 3000)],
        [*range(0, 90000, 3000), *range(2**32, 2**32 + 90000, 3000)],
        [None] * 60,
    ],
    ids=["backwards", "repeated", "stalled", "missing", "leap", "none"],
)
def test_wrong_times_give_a_clip_of_the_right_length(times):
    connection, packets = connect(numbered(60))
    for packet, time in zip(packets, times, strict=True):
        packet.dts = packet.pts = time
    assert len(record(connection, packets, alert_at=30)) == 60
    with av.open(str(CLIP)) as clip:
        assert clip.duration / 1e6 == pytest.approx(2, abs=0.04)


def test_any_times_come_out_in_order_and_near_the_real_clock():
    rng, timeline = random.Random(0), Timeline(Fraction(1, 90000), 30)
    stamps = []
    for number in range(3000):
        given = rng.choices([3000 * number, None, 3000 * number - 3000, rng.randrange(2**32)], [20, 1, 1, 1])[0]
        stamps.append(timeline.stamp(SimpleNamespace(dts=given, pts=given), number / 30))
    assert all(one.dts < other.dts <= other.pts for one, other in zip(stamps, stamps[1:]))
    assert stamps[-1].seconds == pytest.approx(100, rel=0.2)


def test_a_busy_machine_takes_the_newest_keyframe_and_then_catches_up():
    video = numbered(100, g="30")
    connection, packets = connect(video)
    for packet in packets:
        connection.add(packet)
    for index in (90, 99):
        frame, _ = connection.next_frame()
        assert (frame.index, frame.seconds) == pytest.approx((index, index / 30))
        assert np.array_equal(frame.image, decoded(video)[index].to_ndarray(format="bgr24"))
