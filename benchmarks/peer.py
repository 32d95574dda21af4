"""Ultralytics as the benchmarks run it: every core, and no usage data sent."""

import os
from typing import Any

CORES = len(os.sched_getaffinity(0))


def load_peer(model: str) -> Any:
    """An untrained ultralytics model from its yaml's name, or a trained or exported one from its path."""
    # Both are read at import; ultralytics takes one thread unless told.
    os.environ.update(OMP_NUM_THREADS=str(CORES), YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false")
    import torch
    from ultralytics import YOLO, settings

    settings.update(sync=False)
    peer = YOLO(model, task="detect")
    for event in ("on_train_start", "on_predict_start"):
        peer.add_callback(event, lambda _: torch.set_num_threads(CORES))
    return peer


def peer_device() -> dict[str, Any]:
    """Options for its `train`. Its AMP check downloads a model; naming the precision asks for the same without one."""
    import torch

    return dict(device=0, amp="bf16") if torch.cuda.is_available() else dict(device="cpu")
