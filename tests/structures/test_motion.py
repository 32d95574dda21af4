import cv2
import numpy as np
import pytest

from mmuav.errors import UserError
from mmuav.structures.framing import Framing
from mmuav.structures.motion import UNCHANGED, UNKNOWN, History, checked_gaps, past_frames, with_motion

GAPS = (0.07, 0.2)


def landscape(seed, width=1100, height=700):
    rng = np.random.default_rng(seed)
    layers = [
        cv2.resize(rng.normal(0, 18, (height // cell, width // cell)), (width, height), interpolation=cv2.INTER_CUBIC)
        for cell in (6, 20, 70)
    ]
    return np.dstack([(128 + sum(layers)).clip(0, 255).astype(np.uint8)] * 3)


def filmed(world, x=0.0, y=0.0, turn=0.0, tilt=0.0, size=(960, 540), drone=None):
    world = world.copy()
    if drone:
        world[drone[1] : drone[1] + 3, drone[0] : drone[0] + 3] = 255
    matrix = np.vstack([cv2.getRotationMatrix2D((480, 270), turn, 1) + [(0, 0, 70 + x), (0, 0, 70 + y)], (tilt, 0, 1)])
    return cv2.warpPerspective(world, matrix, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def plane_of(now, past):
    return with_motion(now, [past], Framing())[:, :, 3].astype(int) - UNCHANGED


@pytest.mark.parametrize("seed", range(8))
def test_only_what_moves_shows_from_a_panning_shaking_camera_with_a_clock(seed):
    rng, world = np.random.default_rng(seed), landscape(seed)
    now = filmed(world, drone=(500, 400))
    past = filmed(world, *rng.uniform(-40, 40, 2), rng.uniform(-1, 1), seed % 2 * 3e-5, drone=(510, 400))
    past = cv2.convertScaleAbs(past, alpha=rng.uniform(0.93, 1.07), beta=rng.uniform(-6, 6))
    for frame, text in ((now, "2027-01-05 12:00:01"), (past, "2027-01-05 12:00:00")):
        cv2.putText(frame, text, (10, 40), cv2.FONT_HERSHEY_SIMPLEX, 1, (255, 255, 255), 2)
    plane = plane_of(now, past)
    assert plane[331, 431] > 100 and plane[331, 441] > 100
    assert np.percentile(plane[100:], 99) < 18 < np.percentile(cv2.absdiff(now, past), 50) * 3


def test_plain_sky_is_not_aligned_on_the_one_thing_in_it():
    sky = np.full((700, 1100, 3), 150, np.uint8)
    plane = plane_of(filmed(sky, drone=(500, 400)), filmed(sky, drone=(506, 400)))
    assert plane[331, 431] == plane[331, 437] == 127 and np.count_nonzero(plane) == 18


@pytest.mark.parametrize("size", [(1, 1), (9, 3), (40, 500)])
def test_any_size_has_planes(size):
    frame = landscape(0)[: size[0], : size[1]].copy()
    assert (plane_of(frame, frame) == 0).all()


def test_a_cut_a_new_size_and_a_clock_set_back_leave_no_past():
    first, second = filmed(landscape(1), size=(320, 200)), filmed(landscape(2), size=(320, 200))
    history = History(GAPS)

    def levels(frame, number):
        return history.add(frame, number / 30)[50, 50, 3:].tolist()

    start = [levels(first, number) for number in range(8)]
    assert start[0] == [UNKNOWN] * 2 and start[2] == [UNCHANGED, UNKNOWN] and start[7] == [UNCHANGED] * 2
    cut = [levels(second, number) for number in range(8, 16)]
    assert cut[0] == cut[1] == [UNKNOWN] * 2 and cut[5] == [UNCHANGED, UNKNOWN] and cut[6] == [UNCHANGED] * 2
    assert levels(second, 3) == levels(second[:100].copy(), 20) == [UNKNOWN] * 2


@pytest.mark.parametrize(
    ("rate", "back"), [(30, [2, 6]), (25, [2, 5]), (60, [4, 12]), (5, [1, 2]), (1, [1, None]), (0.2, [None, None])]
)
def test_gaps_are_times_at_any_frame_rate(rate, back):
    assert past_frames([number / rate for number in range(21)], 20, GAPS) == [b and 20 - b for b in back]


def test_a_history_with_dropped_frames_agrees_with_the_whole_video_and_stays_short():
    rng, world = np.random.default_rng(0), landscape(0)
    times = np.cumsum(rng.choice([1, 1, 1, 2, 9], 60) / 30).tolist()
    frames = [filmed(world, number / 2, size=(96, 64), drone=(90 + number, 100)) for number in range(60)]
    history = History(GAPS)
    for number, (frame, seconds) in enumerate(zip(frames, times)):
        past = [None if index is None else frames[index] for index in past_frames(times, number, GAPS)]
        assert np.array_equal(history.add(frame, seconds), with_motion(frame, past, Framing()))
        assert len(history._views) < 10


@pytest.mark.parametrize("gaps", [[2, 5], [0.2, 0.1], [0], "yes", True, 0.1, [0.1, 0.2, 0.3, 0.4, 0.5]])
def test_gaps_that_are_not_rising_fractions_of_a_second_are_refused(gaps):
    with pytest.raises(UserError, match="motion_gaps takes"):
        checked_gaps(gaps)
