import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import lines, mmuav, put, sky, write, write_video

from mmuav import Detector
from mmuav.errors import UserError
from mmuav.inference.frames import Frame, Source


def flight(count=12, width=320):
    return [put(sky(width, 128), [20 + 9 * n, 60, 32 + 9 * n, 72]) for n in range(count)]


@pytest.fixture(scope="module")
def detector(exported):
    return Detector(exported)


def ids(results):
    return [result.track_ids.tolist() for result in results]


def test_a_file_a_folder_arrays_and_the_command_agree(detector, exported, tmp_path):
    results = list(detector.track(write_video(tmp_path / "a.mp4", flight())))
    assert ids(results) == [[1]] * 12 and [result.frame.index for result in results] == list(range(12))
    assert results[3].boxes[0] == pytest.approx([47, 60, 59, 72], abs=2) and results[3].labels.tolist() == [0]
    [confirmed], [ended] = [track for result in results for track in result.confirmed], results[-1].ended
    assert confirmed.hits < ended.hits == 12

    for number, image in enumerate(flight()):
        write(tmp_path / f"frames/{number:02d}.png", image)
    assert ids(detector.track("frames")) == ids(detector.track(np.stack(flight()))) == ids(results)

    mmuav("detect", "a.mp4", "--track", write_video(tmp_path / "b.mp4", flight()), "--model", exported, "--no-draw")
    written = [line["detections"][0] for line in lines(tmp_path / "detections/detections.jsonl")]
    assert [found["track_id"] for found in written] == [1] * 12 + [2] * 12
    assert np.allclose([found["box"] for found in written[:12]], [result.boxes[0] for result in results], atol=0.01)


def test_a_reconnection_or_a_new_size_starts_afresh(detector):
    source, images = Source("rtsp://cam/1", "live"), flight(16) + flight(8, 256)
    tracking = detector.track(Frame(source, n, x, n / 30, connection=1 + (n >= 8)) for n, x in enumerate(images))
    results = list(tracking)
    assert ids(results) == [[1]] * 8 + [[2]] * 8 + [[3]] * 8
    assert [track.id for track in results[8].ended + results[16].ended + tracking.finish()] == [1, 2, 3]


def test_one_image_is_not_a_sequence_of_rows(detector):
    with pytest.raises(UserError, match="not one image"):
        detector.track(flight()[0])


def test_threads_share_a_detector_but_no_tracks(detector):
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda width: ids(detector.track(flight(12, width))), [192, 256, 320])) == [[[1]] * 12] * 3


def test_a_program_is_left_as_it_was_and_may_end_in_mid_stream(exported, tmp_path):
    program = """
import os, sys, warnings
import av, cv2, onnxruntime, PIL.Image

def state():
    return list(warnings.filters), dict(os.environ), cv2.getNumThreads(), PIL.Image.MAX_IMAGE_PIXELS

before = state()
import mmuav
results = mmuav.Detector(sys.argv[1], backend="onnxruntime").track("a.mp4")
assert len(next(results)) == 1 and state() == before
mmuav.io.videos.open_video("a.mp4").read(3)
"""
    write_video(tmp_path / "a.mp4", flight(30))
    assert not subprocess.run([sys.executable, "-c", program, exported], capture_output=True, check=True).stderr
