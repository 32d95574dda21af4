import numpy as np
import pytest

from mmuav.inference.tracking import Tracker
from mmuav.structures.detections import Detections

FRAME = np.zeros((540, 960, 3), np.uint8)


def follow(frames, rate=30):
    """`frames` hold (x, y, score, label) rows for 8 px boxes."""
    tracker, steps = Tracker(2, 0.25), []
    for number, rows in enumerate(frames):
        table = np.float32(rows).reshape(-1, 4)
        found = Detections(np.hstack([table[:, :2], table[:, :2] + 8]), table[:, 2], table[:, 3].astype(int))
        steps.append(tracker.update(found, FRAME, number, number / rate))
    return steps, [track for step in steps for track in step.ended] + tracker.finish()


@pytest.mark.parametrize("seed", range(10))
def test_fast_crossing_objects_keep_their_ids(seed):
    rng = np.random.default_rng(seed)
    paths = [[(20 + 25 * n, 100 + 8 * n), (20 + 25 * n, 392 - 8 * n)] for n in range(36)]
    steps, tracks = follow([[(*(point + rng.normal(0, 0.7, 2)), 0.7, 0) for point in pair] for pair in paths])
    assert {tuple(step.track_ids) for step in steps} == {(1, 2)} and len(tracks) == 2


def test_a_gap_and_weak_frames_do_not_raise_a_second_alert():
    scores = [0.8] * 10 + [0] * 20 + [0.15] * 10 + [0.8] * 10
    steps, [track] = follow([[(50 + 6 * n, 200, score, 0)] if score else [] for n, score in enumerate(scores)])
    assert sum(len(step.confirmed) for step in steps) == 1 and (track.hits, track.last[0]) == (30, 49)


def test_flicker_raises_no_alert():
    assert follow([[(300, 200, 0.5, 0)] if n % 6 == 0 else [] for n in range(300)])[1] == []


def test_a_weak_but_steady_mover_raises_an_alert_under_the_first_id():
    steps, [track] = follow([[(50 + 3 * n, 200, 0.15, 0)] for n in range(120)])
    assert track.id == 1 and [bool(step.track_ids) for step in steps] == [n >= track.confirmed[0] for n in range(120)]


@pytest.mark.parametrize(("speed", "every"), [(0, 1), (3, 2), (3, 3)])
def test_weak_detections_that_stand_still_or_flicker_raise_none(speed, every):
    steps, tracks = follow([[(50 + speed * n, 200, 0.2, 0)] * (n % every == 0) for n in range(200)])
    assert not tracks and not any(step.track_ids for step in steps)


@pytest.mark.parametrize(("score", "speed", "frames"), [(0.8, 0, 4), (0.4, 0, 15), (0.3, 9, 26), (0.31, 0, 235)])
def test_the_clearer_an_object_the_sooner_its_alert(score, speed, frames):
    [track] = follow([[(50 + speed * n, 200, score, 0)] for n in range(240)])[1]
    assert track.confirmed[0] + 1 == frames


def test_class_is_decided_over_the_track():
    steps, [track] = follow([[(300 + n, 200, 0.6, int(n % 5 != 4))] for n in range(20)])
    assert track.label == 1 and {int(step.found.labels[0]) for step in steps} == {1}


@pytest.mark.parametrize("rate", [2, 0.2])
def test_a_slow_model_still_tracks(rate):
    assert len(follow([[(50 + 40 * n, 200, 0.7, 0)] for n in range(12)], rate=rate)[1]) == 1


def test_an_object_that_turns_between_slow_frames_keeps_its_track():
    steps, _ = follow([[(300 + 200 * (n % 2), 200, 0.5, 0)] for n in range(12)], rate=0.5)
    assert {track_id for step in steps for track_id in step.track_ids} == {1}
