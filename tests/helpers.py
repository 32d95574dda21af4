"""Synthetic scenes, datasets and videos, and ways to run the commands."""

import json
import re
import subprocess
import sys
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from mmuav.cli.main import main

ROOT = Path(__file__).parent.parent
CLASSES = ["drone", "bird"]
COLOURS = [(20, 20, 20), (250, 250, 250)]
# A Kestrel small enough to take steps in milliseconds.
TINY = ["model.backbone.widths=[8,8,16,16]", "model.neck.out_channels=[16,16]", "train_dataloader.batch_size=4"]


def sky(width, height, seed=0):
    return cv2.resize(np.random.default_rng(seed).integers(110, 170, (6, 6, 3), np.uint8), (width, height))


def put(image, box, label=0):
    x1, y1, x2, y2 = map(int, box)
    image[y1:y2, x1:x2] = COLOURS[label]
    return image


def make_dataset(root, train=24, val=8, size=(160, 128), classes=CLASSES, sides=(6, 40)):
    """YOLO format: one dark or light rectangle an image, and none in every eighth."""
    rng = np.random.default_rng(1)
    for split, count in (("train", train), ("val", val)):
        for kind in ("images", "labels"):
            (root / kind / split).mkdir(parents=True)
        for index in range(count):
            image, row, label = sky(*size, rng.integers(1 << 30)), "", index % len(classes)
            if index % 8 != 7:
                extent = (np.exp(rng.uniform(*np.log(sides))) * rng.uniform(0.8, 1.2, 2)).astype(int)
                corner = rng.integers(4, size - extent - 4)
                put(image, [*corner, *(corner + extent)], label % 2)
                row = " ".join(map(str, [label, *((corner + extent / 2) / size), *(extent / size)]))
            cv2.imwrite(str(root / "images" / split / f"{index:03d}.png"), image)
            (root / "labels" / split / f"{index:03d}.txt").write_text(row)
    (root / "data.yaml").write_text(f"train: images/train\nval: images/val\nnames: {json.dumps(classes)}\n")
    return root


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        content = cv2.imencode(path.suffix.lower(), content)[1].tobytes()
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def write_video(path, frames, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30, {"crf": "10", "preset": "veryfast", **options})
        stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "bgr24")))
        container.mux(stream.encode())
    return path


def mmuav(*args):
    main([str(arg) for arg in args])


# Each recipe, cut down to steps of milliseconds.
SMALL_MODEL = dict(
    backbone=dict(_delete_=True, type="mmuav.KestrelBackbone", widths=[8, 8, 16, 16], out_indices=(1, 2)),
    neck=dict(_delete_=True, type="mmuav.KestrelNeck", out_channels=[16, 16]),
)
RECIPES = dict(
    kestrel_n={"train_dataloader.batch_size": 4, "train_dataloader.dataset.crops_per_image": 1},
    yolov11={"train_dataloader.batch_size": 4, "framing.size": 64},
)


def quick_run(data, recipe="kestrel_n", options=None, **flags):
    """`mmuav.train` of a tiny model, with six steps to an epoch of the `data` fixture."""
    from mmuav import train

    model = {f"model.{key}": value for key, value in SMALL_MODEL.items()}
    options = {**model, **RECIPES[recipe], "optim_wrapper.precision": "fp32", **(options or {})}
    length = {} if flags.keys() & {"epochs", "minutes"} else dict(steps=2)
    return train(recipe, data, options=options, **length | flags)


def refusal(*args):
    """The message with which the command refuses."""
    with pytest.raises(SystemExit) as stop:
        mmuav(*args)
    assert isinstance(stop.value.code, str) and stop.value.code.startswith("error: ")
    return stop.value.code


def start(*args, **options):
    command = [sys.executable, "-m", "mmuav", *map(str, args)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)


def tool(name, *args):
    """Run a command's script under tools/, in this process."""
    import runpy
    from unittest import mock

    with mock.patch.object(sys, "argv", [name, *map(str, args)]):
        runpy.run_path(str(ROOT / "tools" / name), run_name="__main__")


def documented_files():
    """The Python blocks of docs/extending.md, by the file name in their first line."""
    return dict(re.findall(r"```python\n# (\S+)\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL))


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def unsettle(model, seed=0):
    """Give every batch norm statistics and weights that are not the identity."""
    import torch

    torch.manual_seed(seed)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            for tensor, low, high in (
                ("running_mean", -0.3, 0.3),
                ("running_var", 0.5, 1.5),
                ("weight", 0.5, 1.5),
                ("bias", -0.3, 0.3),
            ):
                getattr(module, tensor).data.uniform_(low, high)
    return model


def zoo_model(name, classes=None, **options):
    from mmuav.engine.config import load_config
    from mmuav.engine.fit import set_classes
    from mmuav.models.building import build_model

    config = load_config(name, options)
    if classes:
        set_classes(config, [str(label) for label in range(classes)])
    return build_model(config.model, config.default_scope)


def random_checkpoint(name, path, **options):
    """An untrained model whose scores vary from cell to cell, as a checkpoint."""
    import torch

    from mmuav.checkpoints.format import describe, write_checkpoint
    from mmuav.engine.config import load_config
    from mmuav.engine.fit import set_classes
    from mmuav.models.resolving import resolve_spec

    torch.manual_seed(0)
    config, model = load_config(name, options), unsettle(zoo_model(name, len(CLASSES), **options))
    set_classes(config, CLASSES)
    for norm in (module for module in model.modules() if isinstance(module, torch.nn.BatchNorm2d)):
        norm.momentum = 0.9
    with torch.no_grad():
        model.train()(torch.rand(2, 3, 128, 128) * torch.rand(2, 1, 128, 1))
    spec = resolve_spec(config.model, CLASSES, config.framing)
    write_checkpoint(dict(meta=describe(config, spec), state_dict=model.state_dict()), path)
    return path
