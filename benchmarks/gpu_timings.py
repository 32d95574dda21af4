"""gpu.py's timed parts, on 1080p frames made from the data's. Each imports what it needs, in its own process."""

import contextlib
import functools
import gc
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import cv2
import inference_speed
import loader_speed
from gpu_checks import BUNDLED, untrained
from gpu_part import NO_VALIDATION, Part
from peer import load_peer

import mmuav

FRAMES = 4800  # so that no epoch ends while the clock runs, and each frame is decoded as in a first epoch
WARM_UP, TIMED = 60, 140  # steps; the first use up the batches that workers made during start-up
PROFILED = 8


def _frames(part: Part) -> Path:
    """A dataset in YOLO format, which the parts share."""
    folder = part.folder.parent / "frames"
    if not (folder / "data.yaml").exists():
        loader_speed.write_frames(part.data, folder, part.size(FRAMES, 48))
        (folder / "images/val").mkdir()
        (folder / "labels/val").mkdir()
        for name in ("images/{}/0.jpg", "labels/{}/0.txt"):
            (folder / name.format("train")).rename(folder / name.format("val"))
        (folder / "data.yaml").write_text(f"path: {folder}\ntrain: images/train\nval: images/val\nnames: [drone]\n")
    return folder


class _Timed(Exception):
    pass


class _Stopwatch:
    """Is told when steps begin and end. It reports the steady rate as `name`, and then ends the training."""

    def __init__(self, part: Part, name: str, timed: int = TIMED, profiled: bool = False) -> None:
        self.part = part
        self.name = name
        self.warm_up, self.timed = part.size((WARM_UP, timed), (1, 2))
        self.steps = 0
        self.busy = 0.0
        self.profiler = _profiler() if profiled and part.profile else None

    def _clock(self) -> float:
        import torch

        if not self.part.cpu:
            torch.cuda.synchronize()
        return time.perf_counter()

    def begin(self) -> None:
        self.step_began = time.perf_counter()

    def end(self, batch_size: int) -> None:
        import torch

        self.steps += 1
        self.busy += time.perf_counter() - self.step_began
        if self.steps == max(self.warm_up // 2, 1) and not self.part.cpu:
            torch.cuda.empty_cache()  # what the trials of kernels took
            torch.cuda.reset_peak_memory_stats()
        if self.steps == self.warm_up:
            self.began = self._clock()
            self.busy = 0.0
        if (beyond := self.steps - self.warm_up - self.timed) == 0:
            seconds = self._clock() - self.began
            figures = dict(
                images_per_second=round(self.timed * batch_size / seconds, 1),
                ms_a_step=round(1000 * seconds / self.timed, 1),
                share_waiting_for_batches=round(1 - self.busy / seconds, 2),
                peak_gib=round(torch.cuda.max_memory_reserved() / 2**30, 2),
            )
            self.part.report(**{self.name: figures})
            if not self.profiler:
                raise _Timed
            self.profiler.start()
        elif beyond == (count := self.part.size(PROFILED, 1)):
            self.profiler.stop()
            _summarise(self.profiler, count, self.name)
            raise _Timed


def _profiler() -> Any:
    from torch import profiler

    return profiler.profile(activities=profiler.supported_activities())


def _summarise(profiler: Any, count: int, title: str) -> None:
    """Times on the host include its waits for the GPU, and the profiler's own."""
    from torch.autograd import DeviceType

    events = profiler.key_averages()
    host = [event for event in events if event.device_type == DeviceType.CPU]
    kernels = [event for event in events if event.device_type == DeviceType.CUDA and not event.is_user_annotation]
    busy = sum(event.self_device_time_total for event in kernels) / count / 1000
    print(f"\nProfile of {title}: {sum(x.count for x in kernels) / count:.0f} kernels take {busy:.1f} ms each time")
    for heading, rows, key in (
        ("Phases on the host", [event for event in host if event.is_user_annotation], "cpu_time_total"),
        ("Calls on the host", [event for event in host if not event.is_user_annotation], "self_cpu_time_total"),
        ("Kernels", kernels, "self_device_time_total"),
    ):
        print(heading)
        for event in sorted(rows, key=lambda event: -getattr(event, key))[:14]:
            print(f"{getattr(event, key) / count / 1000:8.2f} ms {event.count / count:7.1f} x  {event.key[:110]}")


@contextlib.contextmanager
def _phases_named() -> Iterator[None]:
    from torch.profiler import record_function

    from mmuav.engine.optim.wrapper import MixedOptimWrapper
    from mmuav.engine.runner import Runner
    from mmuav.models.assigners import TaskAlignedAssigner
    from mmuav.models.deployed import Deployed
    from mmuav.models.detector import UAVDetector
    from mmuav.models.heads.point_head import PointHead

    phases = {
        UAVDetector: ["train_step", "forward"],
        PointHead: ["loss", "regress_at"],
        TaskAlignedAssigner: ["candidates", "assign"],
        MixedOptimWrapper: ["backward", "step"],
        Runner: ["call_hook"],
        Deployed: ["candidates"],
        mmuav.Detector: ["_detect", "_candidates"],
    }
    with contextlib.ExitStack() as stack:
        for owner, names in phases.items():
            for name in names:
                named = record_function(f"{owner.__name__}.{name}")(getattr(owner, name))
                stack.enter_context(mock.patch.object(owner, name, named))
        yield


def _time_training(part: Part, config: str, options: dict, watch: _Stopwatch, data: str | Path) -> None:
    from mmuav.engine.train_loop import TrainLoop

    def run_iter(loop: TrainLoop, *args: Any, run: Callable = TrainLoop.run_iter) -> None:
        watch.begin()
        run(loop, *args)
        watch.end(loop.batch_size)

    named = _phases_named() if watch.profiler else contextlib.nullcontext()
    with mock.patch.object(TrainLoop, "run_iter", run_iter), named, contextlib.suppress(_Timed):
        part.train(config, watch.name, options | NO_VALIDATION, data)
    gc.collect()


def _plain_and_graphed(part: Part, config: str, options: dict, data: str | Path, timed: int) -> None:
    """The profiler slows all that follows it, so only the last run has it."""
    for name, graphed in dict(plain=False, graphed=True).items():
        watch = _Stopwatch(part, name, timed, profiled=graphed)
        _time_training(part, config, options | {"train_cfg.cuda_graph": graphed}, watch, data)


def train_yolo(part: Part) -> None:
    """YOLO11n at 640, batch 16, mosaic, SGD and bf16. With no warm-up, four batches make an update from the start."""
    steady = {f"default_hooks.param_scheduler.warmup_{unit}": 0 for unit in ("epochs", "iters")}
    _plain_and_graphed(part, "yolov11", steady, _frames(part), TIMED)


def train_peer(part: Part) -> None:
    """The same, with as many workers. It is not held to deterministic kernels, since we are not."""
    from mmuav.engine.machine import loader_workers

    data, model, watch = _frames(part) / "data.yaml", load_peer("yolo11n.yaml"), _Stopwatch(part, "yolo11n")
    model.add_callback("on_train_batch_start", lambda trainer: watch.begin())
    model.add_callback("on_train_batch_end", lambda trainer: watch.end(trainer.batch_size))
    # Its AMP check downloads a model; naming the precision asks for the same without one.
    size = part.size(dict(device=0, amp="bf16", batch=16), dict(device="cpu", batch=2, imgsz=96))
    recipe = dict(epochs=350, optimizer="SGD", warmup_epochs=0, deterministic=False, workers=loader_workers())
    with contextlib.suppress(_Timed):
        model.train(data=data, val=False, plots=False, project=part.folder, **recipe, **size)


def train_kestrel(part: Part) -> None:
    """The fast recipe on the data as it is. Its images are crops."""
    _plain_and_graphed(part, "kestrel_n", {"train_dataloader.num_batch_per_epoch": 10**4}, part.data, 2 * TIMED)


def _untrained_checkpoint(name: str, path: Path) -> Path:
    from mmuav.checkpoints.format import describe, write_checkpoint
    from mmuav.engine.config import load_config
    from mmuav.models.resolving import resolve_spec

    config, model = load_config(name), untrained(name)
    spec = resolve_spec(config.model, [*map(str, range(model.bbox_head.num_classes))], config.framing)
    write_checkpoint(dict(meta=describe(config, spec), state_dict=model.state_dict()), path)
    return path


def inference(part: Part) -> None:
    """Median milliseconds from a frame to its boxes, whole and scaled to 640. Ratios are to the faster peer.

    Both YOLO11n are untrained, so neither finds anything. Kestrel is the bundled one.
    """
    paths = sorted(_frames(part).glob("images/train/*.jpg"))[: part.size(40, 2)]
    frames = [cv2.imread(str(path)) for path in paths]
    ours = dict(yolo11n=_untrained_checkpoint("yolov11", part.folder / "yolo11n.pth"), kestrel_n=BUNDLED)
    profiled = {}
    for shape in part.size([(1088, 1920), (384, 640)], [(96, 160)]):
        calls = {name: mmuav.Detector(path, size=shape[1]) for name, path in ours.items()}
        profiled |= {f"{name} at {shape[1]}": call for name, call in calls.items()}
        for bits in (32, 16):
            peer = inference_speed.peer_call("yolo11n:torch", shape, part.folder, None)
            calls[f"peer_fp{bits}"] = functools.partial(peer, quantize=bits)
        times = {name: round(inference_speed.milliseconds(call, frames), 2) for name, call in calls.items()}
        fastest = min(times["peer_fp32"], times["peer_fp16"])
        part.report(**{f"ms_at_{shape[1]}": times})
        part.report(**{f"ratios_at_{shape[1]}": {name: round(fastest / times[name], 2) for name in ours}})
    for title, call in [*profiled.items()][: len(ours) * part.profile]:
        with _phases_named(), _profiler() as profiler:
            count = len([call(frame) for frame in frames[:PROFILED]])
        _summarise(profiler, count, title)


def loader(part: Part) -> None:
    """Mosaics with no model to feed, from a cache that holds half the frames."""
    from mmuav.engine.machine import loader_workers

    frames, workers = part.size(FRAMES, 48) - 1, max(loader_workers(), 1)
    rates = loader_speed.measure("fork", _frames(part), frames, workers, 0.5)[0]
    part.report(workers=workers, images_per_second_by_epoch=[round(rate) for rate in rates])


PARTS = {part.__name__: part for part in (train_yolo, train_peer, train_kestrel, inference, loader)}
