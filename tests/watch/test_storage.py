"""Full disks, quotas, crashes and clocks."""

import errno
import json
import os
import resource
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import lines, write, write_video
from watch.rig import BOX, command, records, scene, service_of, until, write_site

from mmuav.watch import media, store
from mmuav.watch.marks import Marks
from mmuav.watch.media import Media
from mmuav.watch.site import Keep
from mmuav.watch.store import Store, new_event


@pytest.fixture
def kept():
    yield (opened := Store(Path("out")))
    opened.close()


def finished_alert(kept, files):
    alert = new_event("alert", "gate", track_id=kept.new_track_id(), label="drone", box=BOX, width=320, height=240)
    for kind in ("picture", "frame", "clip"):
        assert files.save(kind, alert["id"], bytes(1000))
    kept.record(alert)
    files.count(alert["id"])
    kept.record(new_event("end", "gate", alert=alert["id"], label="drone"))
    return alert


def remaining(files, alerts):
    return [
        files.path("clip", alert["id"]).exists() and files.path("picture", alert["id"]).exists() for alert in alerts
    ]


def test_past_the_quota_the_oldest_go_whatever_the_clock_says(kept, monkeypatch):
    files, alerts = Media(kept, Keep(gigabytes=7e-6, free_gigabytes=0)), []
    for hours_back in (0, 0, 1, 1):
        monkeypatch.setattr(store, "time", SimpleNamespace(**vars(time) | dict(time=lambda: 2e9 - 3600 * hours_back)))  # noqa: B023
        alerts.append(finished_alert(kept, files))
    Marks(Path("out"), ["drone"]).put(alerts[0], files.path("frame", alerts[0]["id"]), None, 0)
    own = write(Path("out/clips/mine.mp4"), bytes(9000))
    files.sweep()
    assert remaining(files, alerts) == [False, False, True, True] and records("out") == alerts
    assert own.exists() and Path(f"out/marks/images/train/{alerts[0]['id']}.jpg").stat().st_size == 1000


def test_files_go_by_age_and_to_leave_room(kept, monkeypatch):
    files = Media(kept, Keep(days=2, free_gigabytes=1))
    with monkeypatch.context() as earlier:
        earlier.setattr(store, "time", SimpleNamespace(**vars(time) | dict(time=lambda: time.time() - 3 * 86400)))
        alerts = [finished_alert(kept, files)]
    alerts += [finished_alert(kept, files) for _ in range(3)]
    for free, expected in ((2e9, [False, True, True, True]), (1e9 - 10, [False, False, True, True])):
        monkeypatch.setattr(media.shutil, "disk_usage", lambda path: SimpleNamespace(free=free))  # noqa: B023
        files.sweep()
        assert remaining(files, alerts) == expected and not files.short_of_room
    monkeypatch.setattr(media.shutil, "disk_usage", lambda path: SimpleNamespace(free=0))
    files.sweep()
    assert not any(remaining(files, alerts)) and files.short_of_room


def test_a_picture_that_does_not_fit_takes_the_place_of_the_oldest(kept, monkeypatch):
    files = Media(kept, Keep(free_gigabytes=0))
    alerts = [finished_alert(kept, files) for _ in range(2)]

    def fsync(descriptor):
        if files.path("clip", alerts[0]["id"]).exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    assert files.save("picture", "new", bytes(1000)) and remaining(files, alerts) == [False, True]


def test_notifications_go_on_while_nothing_can_be_written_and_records_follow(camera, webhook):
    gate = camera(scene())
    with command(write_site(dict(gate=gate.url), webhook=webhook.url)) as process:
        until(lambda: "gate is up" in Path("log.txt").read_text())
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (100, resource.RLIM_INFINITY))
        gate.image = scene(BOX)
        alert = until(lambda: webhook.got("alert"))[0]
        assert alert["image"] is None and not records("out")
        gate.unplug()
        until(lambda: webhook.got("end"))
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        until(lambda: records("out", "end"))
    assert lines(Path("out/alerts.jsonl"))[0] == alert


@pytest.mark.parametrize("written", [0, 30, None])
def test_a_line_cut_short_by_a_crash_is_finished_once(written, monkeypatch):
    def crash(path, line):
        with path.open("ab") as stream:
            stream.write(line[:written])
        raise KeyboardInterrupt

    first, second = (new_event("alert", "gate", track_id=number, label="drone") for number in (1, 2))
    kept = Store(Path("out"))
    kept.record(first)
    with monkeypatch.context() as dying, pytest.raises(KeyboardInterrupt):
        dying.setattr(store, "_append", crash)
        kept.record(second)
    kept._unsaved.clear()
    kept.close()
    Store(Path("out")).close()
    assert Path("out/alerts.jsonl").read_text() == f"{json.dumps(first)}\n{json.dumps(second)}\n"


def test_a_clock_that_is_set_back_disturbs_no_record_or_timer(tmp_path, monkeypatch):
    """The wall clock shows the same second at every look, but for an hour's step back."""
    now = [time.time()]
    monkeypatch.setattr(time, "time", lambda: now[0])
    video = write_video(tmp_path / "loop.mp4", [scene(BOX)] * 20)
    with service_of(dict(gate=video)):
        until(lambda: len(records("out")) >= 2)
        now[0] -= 3600
        until(lambda: records("out")[-1]["time"] < records("out")[0]["time"])
    alerts = records("out")
    assert [alert["track_id"] for alert in alerts] == list(range(1, len(alerts) + 1))
    assert len(os.listdir("out/pictures")) == len(os.listdir("out/clips")) == len(records("out", "end")) == len(alerts)
