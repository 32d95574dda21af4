import gc
import multiprocessing
import os
import weakref
from pathlib import Path

import av
import numpy as np
import pytest
from helpers import put, sky, write_video

from mmuav.errors import UserError
from mmuav.inference.decoding import frames_of
from mmuav.inference.frames import Source
from mmuav.io.videos import Video, open_video

FRAMES = [put(sky(320, 96, n // 10), [20 + 4 * n, 40, 32 + 4 * n, 52]) for n in range(60)]


def shown(image):
    """The number of the frame, by where its object is."""
    return round((np.argmax(image[46, :, 0] < 60) - 20) / 4)


def record(name, sound=0, **options):
    with av.open(name, "w", options=options) as container:
        container.metadata["title"] = "caf_"
        stream = container.add_stream("libx264", 30, dict(g="10", preset="veryfast"))
        stream.cctx.width, stream.cctx.height = 320, 96
        audio = container.add_stream("aac", 8000) if sound else None
        for image in FRAMES:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        container.mux(stream.encode())
        if audio:
            silence = av.AudioFrame.from_ndarray(np.zeros((2, 8000 * sound), np.float32), "fltp", "stereo")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux(audio.encode(silence) + audio.encode())
    path = Path(name)
    path.write_bytes(path.read_bytes().replace(b"caf_", "café".encode("latin-1")))
    return path


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "flv", "ts"])
def test_a_whole_video_passes_and_one_cut_short_is_named(suffix):
    """The whole one has a Latin-1 tag, and sound that outlasts the picture."""
    options = dict(movflags="faststart") if suffix == "mp4" else {}
    frames = list(frames_of(Source(str(record(f"a.{suffix}", sound=4, **options)), "video")))
    assert [(frame.index, shown(frame.image)) for frame in frames] == [(n, n) for n in range(60)]
    path = record(f"b.{suffix}", **options)
    os.truncate(path, path.stat().st_size * 2 // 3 | 1)
    frames = []
    with pytest.raises(UserError, match=rf"b\.{suffix}.*cut short"):
        frames.extend(frames_of(Source(str(path), "video")))
    assert 10 < len(frames) < 60 and frames[-1].last


@pytest.mark.parametrize(
    ("damaged", "suffix"), [(15, "mp4"), (20, "mp4"), (58, "mp4"), (20, "mkv"), (59, "mkv"), (15, "avi"), (59, "avi")]
)
def test_frames_after_a_damaged_packet_keep_their_numbers(damaged, suffix):
    path = write_video(Path(f"a.{suffix}"), FRAMES, g="10", sc_threshold="0")
    with av.open(path) as container:
        packet = [bytes(packet) for packet in container.demux()][damaged]
    path.write_bytes(path.read_bytes().replace(packet, b"\xff" * len(packet)))
    with pytest.warns(UserWarning, match="could not be decoded") as warned:
        frames = list(frames_of(Source(str(path), "video")))
    assert len(frames) >= (50 if damaged == 20 else 59)  # a key frame takes its followers with it
    assert f"{len(frames)} frames were read; {60 - len(frames)} could not" in str(warned[0].message)
    video = Video(str(path))
    for frame in frames:
        if frame.index // 10 != damaged // 10:
            assert shown(frame.image) == shown(video.read(frame.index)) == frame.index


@pytest.mark.filterwarnings("ignore:.*fork")
def test_no_decoder_crosses_a_fork():
    paths = [str(write_video(Path(f"{number}.mp4"), FRAMES[:8])) for number in range(6)]
    parents = [weakref.ref(open_video(path)) for path in paths[:4]]
    assert [shown(video().read(2)) for video in parents] == [2] * 4

    def work():
        assert open_video(paths[0]) is not parents[0]()
        assert [shown(open_video(path).read(5)) for path in paths] == [5] * 6
        gc.collect()
        assert all(video() for video in parents)

    (worker := multiprocessing.get_context("fork").Process(target=work, daemon=True)).start()
    worker.join(60)
    assert worker.exitcode == 0 and [shown(video().read(3)) for video in parents] == [3] * 4
