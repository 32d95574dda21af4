"""Which objects raise an alert, on drawn frames at ten a second."""

import cv2
import numpy as np
import pytest
from helpers import put
from watch.rig import BOX, rectangle_detector, scene

from mmuav.watch.nuisances import is_burnt_in_text
from mmuav.watch.regions import Regions
from mmuav.watch.sightings import Sightings
from mmuav.watch.site import Timers

RATE = 10
ELSEWHERE = [260, 180, 272, 190]
EVERYWHERE = Regions()


def events(draw, seconds, regions=EVERYWHERE, labels=(0, 1)):
    """`draw` gives the frame at a time. Each event is its kind, time, label and left edge."""
    sightings, frames = Sightings(labels, Timers()), (draw(step / RATE) for step in range(int(seconds * RATE)))
    return [
        (kind, round(result.frame.seconds, 1), sighting.label, int(sighting.box[0]))
        for result in rectangle_detector().track(frames, rate=RATE)
        for kind, sighting in sightings.update(result, regions)
    ]


def moved(box, right):
    return np.add(box, [right, 0, right, 0])


@pytest.mark.parametrize("hidden", [3, 9.8])
def test_an_object_that_is_hidden_now_and_then_alerts_once_and_so_does_a_second(hidden):
    def draw(time):
        return scene(*[BOX] * (time < 5 or time % 10 < 10 - hidden), *[ELSEWHERE] * (time >= 28))

    assert events(draw, 45) == [("alert", 0.3, 0, BOX[0]), ("alert", 28.3, 0, ELSEWHERE[0])]


def test_one_that_stays_away_has_ended_and_alerts_again():
    found = events(lambda time: scene(*[BOX] * (not 2 <= time < 20)), 21)
    assert [event[:2] for event in found] == [("alert", 0.3), ("end", 17.0), ("alert", 20.3)]


def test_two_that_pass_along_one_path_alert_twice():
    found = events(lambda time: scene(*[moved(BOX, 60 * (time % 6))] * (time % 6 < 2)), 12)
    assert [kind for kind, *_ in found] == ["alert", "end", "alert", "end"]


def test_a_change_of_class_follows_the_alert_or_raises_it():
    def draw(time):
        return scene(BOX, label=int(time < 1))

    assert [event[:3] for event in events(draw, 5)] == [("alert", 0.3, 1), ("change", 2.9, 0)]
    assert [event[:3] for event in events(draw, 5, labels=[0])] == [("alert", 1.9, 0)]


def test_an_object_alerts_when_its_centre_enters_a_zone():
    right_half = Regions(zones=[[[0.5, 0], [1, 0], [1, 1], [0.5, 1]]])
    assert events(lambda time: scene(moved(BOX, round(20 * time))), 5, right_half) == [("alert", 2.7, 0, 154)]


@pytest.mark.parametrize("seed", range(3))
def test_moths_raise_no_alert(seed):
    rng, streaks = np.random.default_rng(seed), []
    for _ in range(40):
        left, top = rng.integers(10, 200, 2)
        streaks += [[[left + 25 * step, top, left + 25 * step + 30, top + 4]] for step in range(rng.integers(1, 4))]
        streaks += [[]] * rng.integers(1, 4)
    assert not events(lambda time: scene(*streaks[round(time * RATE)], label=1), len(streaks) // RATE)


@pytest.mark.parametrize("pattern", ["10", "110", "11100"])
def test_an_object_that_the_model_keeps_losing_alerts_once(pattern):
    def draw(time):
        return scene(*[moved(BOX, round(10 * time))] * int(pattern[round(time * RATE) % len(pattern)]))

    assert [kind for kind, *_ in events(draw, 4)] == ["alert"]


def test_one_frame_in_five_seconds_still_alerts():
    sightings = Sightings([0], Timers())
    results = rectangle_detector().track([scene(BOX)] * 8, rate=0.2)
    assert [kind for result in results for kind, _ in sightings.update(result, EVERYWHERE)] == ["alert"]


def test_the_switch_to_night_raises_no_alert_and_hides_no_object():
    def draw(time, lasting=()):
        if time < 2:
            return scene()
        night = np.full_like(scene(), 70)
        for box in [*lasting, *[ELSEWHERE] * (time < 3.5)]:  # glare, until the exposure settles
            put(night, box, 1)
        return night

    assert not events(draw, 8)
    assert events(lambda time: draw(time, [BOX]), 8) == [("alert", 4.0, 1, BOX[0])]


def test_a_flashing_light_delays_an_alert_but_does_not_prevent_it():
    assert len(events(lambda time: put(scene() + 40 * (round(time * RATE) % 2), BOX), 8)) == 1


def with_clock(image, time, colour, place):
    text = f"2027-01-05 18:{int(time // 60):02}:{int(time % 60):02}"
    scale = image.shape[0] / 500
    origin = int(place[0] * image.shape[1]), int(place[1] * image.shape[0])
    return cv2.putText(image, text, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, (colour,) * 3, round(1 + scale))


@pytest.mark.parametrize(("size", "colour", "place"), [((640, 360), 255, (0.02, 0.07)), ((960, 540), 0, (0.55, 0.97))])
def test_a_burnt_in_clock_raises_no_alert_but_an_object_beside_it_does(size, colour, place):
    assert len(rectangle_detector()(with_clock(scene(size=size), 0, colour, place))) > 5
    beside = [size[0] // 2 - 30, 14, size[0] // 2 - 18, 24]
    found = events(lambda time: with_clock(scene(*[beside] * (time >= 2), size=size), 57 + time, colour, place), 4)
    assert [(kind, left) for kind, _, _, left in found] == [("alert", beside[0])]


def test_a_flock_in_the_margin_is_not_text():
    rng = np.random.default_rng(0)
    flock = [np.tile([40 + 30 * place, rng.integers(4, 24)], 2) + np.array([0, 0, 10, 8]) for place in range(8)]
    assert not any(is_burnt_in_text(scene(*flock), box) for box in flock)
