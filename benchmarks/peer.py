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
