"""gpu.py's checks. They share the machine, so none is timed. Each imports what it needs, in its own process."""

import copy
import functools
import os
import socket
import subprocess
import sys
from contextlib import nullcontext
from typing import Any

import numpy as np
from gpu_part import NO_VALIDATION, Part

import mmuav
from mmuav.data.pixels import read_record
from mmuav.data.reading import read_corpus
from mmuav.data.records import spread
from mmuav.zoo import ASSETS, ZOO_ROOT

MODELS = ("kestrel_n", "rsb_yolov11", "yolov10n")
BUNDLED = ASSETS / "kestrel_n_sky.pth"
# Choosing kernels by trial takes longer than these runs do.
LIGHT = {"train_dataloader.num_workers": 2, "env_cfg.cudnn_benchmark": False}


def untrained(name: str) -> Any:
    import torch

    from mmuav.engine.config import load_config
    from mmuav.models.building import build_model

    torch.manual_seed(0)
    config = load_config(name)
    return build_model(config.model, config.default_scope)


def _batch(part: Part, seed: int) -> dict:
    import torch

    side = part.size(160, 64)
    frames = np.random.default_rng(seed).integers(0, 256, (4, 3, side, side), np.uint8)
    boxes = torch.tensor([[0, 0, 10, 10, 40, 50.0], [1, 0, 21, 30, 27, 35], [3, 0, 5, 40, 25, 52]])
    return dict(inputs=torch.from_numpy(frames), data_samples=dict(bboxes_labels=boxes))


def _backward(model: Any, batch: dict, precision: str = "float32") -> tuple[float, Any]:
    """The loss, and all the gradients so far."""
    import torch

    device = model.data_preprocessor.device.type
    with torch.autocast(device, getattr(torch, precision)) if precision != "float32" else nullcontext():
        loss = model.parse_losses(model(**model.data_preprocessor(batch, True), mode="loss"))[0]
    loss.backward()
    return loss.item(), torch.cat([weight.grad.flatten() for weight in model.parameters()]).cpu()


def _error(found: Any, expected: Any) -> float:
    return float(f"{np.linalg.norm(found - expected) / np.linalg.norm(expected):.2g}")


def parity(part: Part) -> None:
    """Relative errors against the CPU. Half precision may pick other positives, so only its loss is compared."""
    import torch

    torch.backends.cudnn.conv.fp32_precision = "ieee"
    errors = {}
    for name in MODELS:
        on_cpu, batch = untrained(name), _batch(part, 0)
        on_gpu = copy.deepcopy(on_cpu).to(part.device)
        loss, gradients = _backward(on_cpu, batch)
        exact = _backward(on_gpu, batch)
        half = _backward(on_gpu, batch, "bfloat16")[0]
        errors[name] = dict(loss=_error(exact[0], loss), gradients=_error(exact[1], gradients), bf16=_error(half, loss))
        part.report(**errors)
    assert all(x["loss"] < 1e-3 and x["gradients"] < 0.05 and x["bf16"] < 0.25 for x in errors.values()), errors


def graph_parity(part: Part) -> None:
    """The largest relative errors against plain steps, while gradients accumulate and weights change."""
    import torch

    from mmuav.engine.cuda_graphs import CudaGraphs

    torch.backends.cudnn.deterministic = True
    worst = {}
    for name, precision in zip(MODELS, ("bfloat16", "bfloat16", "float32")):
        plain = untrained(name).to(part.device)
        graphed = copy.deepcopy(plain)
        replaying, errors = nullcontext if part.cpu else CudaGraphs(graphed).replaying, []
        for step in range(part.size(6, 2)):
            expected = _backward(plain, _batch(part, step), precision)
            with replaying():
                found = _backward(graphed, _batch(part, step), precision)
            buffers = [torch.cat([x.flatten().float() for x in model.buffers()]).cpu() for model in (graphed, plain)]
            errors.append([*map(_error, found, expected), _error(*buffers)])
            if step % 2:
                torch.optim.SGD(plain.parameters(), 0.1 / float(expected[1].norm())).step()
                graphed.load_state_dict(plain.state_dict())
                plain.zero_grad()
                graphed.zero_grad()
        worst[name] = dict(zip(("loss", "gradients", "statistics"), np.max(errors, 0).tolist()))
        part.report(**worst)
    assert all(x["loss"] < 1e-3 and x["gradients"] < 0.05 and x["statistics"] < 1e-4 for x in worst.values()), worst


def _learnt(part: Part, trained: Any) -> None:
    losses = [entry["loss"] for entry in trained.runner.train_loop.state.history if "loss" in entry]
    wrapper = trained.runner.optim_wrapper
    first, last = (round(float(np.mean(x)), 1) for x in (losses[:10], losses[-10:]))
    part.report(precision=wrapper.precision, updates=wrapper.updates, loss=[first, last])
    part.report(**{name: round(value, 3) for name, value in trained.metrics.items() if name == "mAP_50"})
    assert np.isfinite(losses).all() and (part.cpu or last < first), losses


def learning(part: Part, config: str, steps: int, options: dict) -> None:
    options = LIGHT | {"default_hooks.logger.interval": 1, "log_level": "WARNING"} | options
    _learnt(part, part.train(config, "run", options, steps=part.size(steps, 3)))


def resuming(part: Part) -> None:
    """With the graphs on, an epoch's validation in between, and gradients half accumulated."""
    options = LIGHT | {"train_cfg.cuda_graph": True, "train_dataloader.num_batch_per_epoch": part.size(10, 2)}
    first, total = part.size((15, 25), (1, 3))
    part.train("yolov11", "run", options, steps=first)
    history = part.train("yolov11", "run", options, steps=total, resume=True).runner.train_loop.state.history
    steps = [entry["iter"] for entry in history if "loss" in entry]
    part.report(logged_steps=steps)
    assert steps == sorted(set(steps)) and {first, total} <= {*steps}


def nccl(part: Part, config: str, graphed: bool) -> None:
    """A rank for each GPU, through the launch script."""
    import torch

    from mmuav.checkpoints.format import read_checkpoint

    with socket.create_server(("127.0.0.1", 0)) as server:
        variables = dict(PYTHON=sys.executable, PORT=str(server.getsockname()[1]))
    ranks, steps = max(torch.cuda.device_count(), 1), part.size(12, 2)
    options = LIGHT | {"train_cfg.cuda_graph": graphed} | part.options(config)
    command = ["bash", ZOO_ROOT / "tools/dist_train.sh", config, ranks, "--data", part.data, "--steps", steps]
    command += ["--work-dir", part.folder / "run", "--cfg-options", *(f"{key}={x}" for key, x in options.items())]
    subprocess.run([*map(str, command)], check=True, env=os.environ | variables)
    part.report(ranks=ranks)
    assert read_checkpoint(part.folder / "run/last.pth")["meta"]["iter"] == steps


def _same_boxes(part: Part, detector: Any) -> None:
    """Against the bundled model in fp32 on the CPU: each frame's best box."""
    from mmuav.inference.backends.torch import Runtime

    exact, pixels, scores = mmuav.Detector(BUNDLED, 0.1), [], []
    exact.backend = Runtime(BUNDLED, device="cpu")
    for record in spread(read_corpus(part.data).splits["val"], part.size(24, 6)):
        found, expected = detector(image := read_record(record)), exact(image)
        if len(expected):
            distances = np.abs(found.boxes - expected.boxes[0]).max(1)
            pixels.append(float(distances.min()))
            scores.append(float(abs(found.scores[distances.argmin()] - expected.scores[0])))
    part.report(backend=detector.backend.name, boxes=len(pixels))
    part.report(median_pixels=round(np.median(pixels), 3), median_score=round(np.median(scores), 4))
    assert pixels and np.median(pixels) < 0.5 and np.median(scores) < 0.02, (pixels, scores)


def detection(part: Part) -> None:
    """In fp16, as a CUDA graph."""
    _same_boxes(part, mmuav.Detector(BUNDLED, 0.05))


def export(part: Part) -> None:
    """On ONNX Runtime's best provider here, which is the CPU's without `onnxruntime-gpu`."""
    import onnxruntime

    detector = mmuav.Detector(mmuav.export(BUNDLED, part.folder / "model.onnx"), 0.05, backend="onnxruntime")
    _same_boxes(part, detector)
    offered = "CUDAExecutionProvider" in onnxruntime.get_available_providers()
    assert part.cpu or not offered or "CPU" not in detector.backend.name


def baseline(part: Part) -> None:
    """One of upstream's detectors trains, validates and detects."""
    trained = part.train("yolov8n", "run", LIGHT | {"framing.size": 320}, steps=part.size(6, 1))
    found = mmuav.Detector(trained.checkpoint, 0.0)(np.zeros((240, 320, 3), np.uint8))
    assert np.isfinite(found.boxes).all()


_FP16 = {"optim_wrapper.precision": "fp16", "train_cfg.cuda_graph": False, **NO_VALIDATION}
PARTS = dict(
    parity=parity,
    graph_parity=graph_parity,
    learn_plain=functools.partial(learning, config="kestrel_n", steps=300, options={"train_cfg.cuda_graph": False}),
    learn_graphed=functools.partial(learning, config="kestrel_n", steps=300, options={"train_cfg.cuda_graph": True}),
    learn_fp16=functools.partial(learning, config="rsb_yolov11_fast", steps=60, options=_FP16),
    resume=resuming,
    nccl=functools.partial(nccl, config="kestrel_n", graphed=False),
    nccl_graphed=functools.partial(nccl, config="rsb_yolov11", graphed=True),
    baseline=baseline,
    detect=detection,
    export=export,
)
