"""Kill cameras, the broker and `mmuav watch` at random, then count what was lost. Needs MediaMTX and Mosquitto.

Two instances watch the same cameras and share the broker. One is never killed, so that its memory can be followed.
"""

import argparse
import json
import os
import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import av
import numpy as np
from paho.mqtt.client import CallbackAPIVersion, Client
from watch_rig import Camera, Program, Watch, encode, frames_of, free_port, rtsp_server, webhook

from mmuav.zoo import ASSETS

RATE, SIZE = 5, (320, 256)
IN_VIEW, LOOP = 8 * RATE, 16 * RATE  # frames
TICK = 0.2


def listen(broker_port: int) -> tuple[str, dict[str, Counter]]:
    """A webhook's address, and how often each receiver has heard each event."""
    heard: dict[str, Counter] = dict(webhook=Counter(), mqtt=Counter())
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_connect = lambda *_: client.subscribe(
        [(f"mmuav/+/+/{k}", 1) for k in ("alert", "change", "end", "down", "up")]
    )
    client.on_message = lambda _, __, message: heard["mqtt"].update([json.loads(message.payload)["id"]])
    client.reconnect_delay_set(1, 1)
    client.connect_async("127.0.0.1", broker_port)
    client.loop_start()
    return webhook(lambda event: heard["webhook"].update([event["id"]])), heard


def run_kills(
    seconds: float, seed: int, cameras: list[Camera], programs: dict[str, Program], tick: Callable
) -> Counter:
    """One victim every 20 s or so, for 1 to 15 s. Time counts only while the machine runs."""
    rng, kills, outages = random.Random(seed), Counter(), {}
    victims = {**programs, **{f"camera {number}": camera for number, camera in enumerate(cameras)}}
    now, last = 0.0, time.monotonic()
    while now < seconds or outages:
        time.sleep(TICK)
        step, last = time.monotonic() - last, time.monotonic()
        now += min(step, 1)
        tick(now, {*outages, *["machine"] * (step > 1)})
        if now < seconds and rng.random() < TICK / 20 and (name := rng.choice(list(victims))) not in outages:
            outages[name] = now + rng.uniform(1, 15)
            kills[name.split()[0]] += 1
            if isinstance(victim := victims[name], Camera):
                victim.state = rng.choice(["silent", "unplugged"])
            else:
                victim.kill()
        for name in [name for name, end in outages.items() if end < now]:
            del outages[name]
            if isinstance(victim := victims[name], Camera):
                victim.state = "on"
            else:
                victim.start()
    return kills


class Passes:
    """The drone's passes, and what was out of order during each or in the loop before it."""

    def __init__(self, cameras: list[Camera]) -> None:
        self._cameras = cameras
        self._times: dict[tuple[int, int], list[float]] = {}
        self._faults = defaultdict[tuple[int, int], set[str]](set)

    def note(self, faults: set[str]) -> None:
        for number, camera in enumerate(self._cameras):
            loop = camera.sent // LOOP
            self._times.setdefault((number, loop), [time.time(), 0])[1] = time.time()
            for affected in (loop, loop + 1):
                self._faults[number, affected] |= faults

    def missed(self, alerts: list[dict], excuses: set[str]) -> str:
        times = [(alert["camera"], datetime.fromisoformat(alert["time"]).timestamp()) for alert in alerts]
        seen = [
            any(camera == f"camera{number}" and start <= moment <= end for camera, moment in times)
            for (number, loop), (start, end) in self._times.items()
            if loop > 1 and (number, loop + 1) in self._times
            if not self._faults[number, loop] & {*excuses, f"camera {number}"}
        ]
        return f"{seen.count(False)} of {len(seen)}"


def resources_of(program: Program) -> str:
    process = Path(f"/proc/{program.process.pid}")
    memory = int((process / "statm").read_text().split()[1]) / 256
    return f"{memory:.1f} MiB, {len(os.listdir(process / 'fd'))} files, {len(os.listdir(process / 'task'))} threads"


def plays(clip: Path) -> bool:
    try:
        with av.open(str(clip)) as container:
            return sum(1 for _ in container.decode(video=0)) > 0
    except av.FFmpegError, IndexError:
        return False


def report(watch: Watch, heard: dict[str, Counter], passes: Passes, excuses: set[str]) -> None:
    alerts, others = ([*map(json.loads, (watch.out / name).open())] for name in ("alerts.jsonl", "events.jsonl"))
    recorded = {event["id"] for event in alerts + others}
    ended = {event["alert"] for event in others if event["event"] == "end"}
    print(f"{watch.out.name}: {len(alerts)} alerts and {len(others)} other events")
    print(f"  passes in view that raised no alert: {passes.missed(alerts, excuses)}")
    for receiver, counts in heard.items():
        repeated = sum(counts[identity] > 1 for identity in recorded)
        print(f"  {receiver}: {len(recorded - counts.keys())} never came, and {repeated} came twice")
    print(f"  without an end: {sum(alert['id'] not in ended for alert in alerts)}")
    print(f"  without a picture: {sum(not (watch.out / alert['image']).exists() for alert in alerts)}")
    print(f"  without a playable clip: {sum(not plays(watch.out / str(alert['clip'])) for alert in alerts)}")
    for counts in heard.values():
        for identity in recorded:
            counts.pop(identity, None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder for records and logs")
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    (folder := args.folder.absolute()).mkdir()
    drone = list(frames_of(ASSETS / "sample_clip.mp4", SIZE, 30 // RATE))[:IN_VIEW]
    empty = np.full_like(drone[0], drone[0].mean((0, 1)))
    encode(video := folder / "loop.mp4", drone + [empty] * (LOOP - IN_VIEW), RATE)
    rtsp_port, broker_port = free_port(), free_port()
    (folder / "mosquitto.conf").write_text(f"listener {broker_port} 127.0.0.1\nallow_anonymous true\n")
    urls = [f"rtsp://127.0.0.1:{rtsp_port}/camera{number}" for number in range(2)]
    address, heard = listen(broker_port)
    keys = dict(webhook=address, mqtt=f"mqtt://127.0.0.1:{broker_port}", timers=dict(hidden=3))
    reported: set[int] = set()
    with (
        rtsp_server(folder, rtsp_port),
        Program(folder / "mosquitto.log", "mosquitto", "-c", folder / "mosquitto.conf") as broker,
        Watch(folder, "killed", urls, **keys) as killed,
        Watch(folder, "spared", urls, **keys) as spared,
    ):

        def note(now: float, faults: set[str]) -> None:
            passes.note(faults)
            if (minute := int(now // 60)) and minute not in reported:
                reported.add(minute)
                print(f"minute {minute}: {resources_of(spared)}", flush=True)

        cameras = [Camera(url, video, first=number * LOOP // 2) for number, url in enumerate(urls)]
        passes = Passes(cameras)
        kills = run_kills(60 * args.minutes, args.seed, cameras, dict(broker=broker, process=killed), note)
        for state, seconds in (("on", 10), ("finished", 30)):  # for every queue to empty
            for camera in cameras:
                camera.state = state
            for _ in range(seconds):
                time.sleep(1)
    print(f"{args.minutes:g} minutes; killed: {dict(kills)}")
    report(killed, heard, passes, {"machine", "process"})
    report(spared, heard, passes, {"machine"})
    print(f"Delivered but not recorded: {sum(map(len, heard.values()))}")


if __name__ == "__main__":
    main()
