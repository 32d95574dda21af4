"""Settings that follow from the machine, so that one config runs unedited on a CPU, a GPU or many."""

import os

import cv2
import torch

from mmuav.engine.memory import keep_freed_memory

_MAX_WORKERS = 12


def cores_per_process() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1)


def loader_workers() -> int:
    """None on a CPU, where they would only take cores from the network."""
    return min(cores_per_process() - 1, _MAX_WORKERS) if torch.cuda.is_available() else 0


def mixed_precision() -> str:
    """The fastest training precision. Without instructions for it, bf16 is far slower than fp32."""
    if torch.cuda.is_available():
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return "bf16" if torch.cpu._is_avx512_bf16_supported() else "fp32"


def mosaic_cache_gb() -> float:
    """In fp32 on a CPU, activations take twice the memory and decoding is a small part of a step."""
    return 0.5 if mixed_precision() == "fp32" else 3.0 if torch.cuda.is_available() else 1.0


def prepare_process() -> None:
    keep_freed_memory()
    if "LOCAL_WORLD_SIZE" in os.environ:
        torch.set_num_threads(cores_per_process())  # torchrun gives each process one
    cv2.setNumThreads(1)  # its pool would fight torch's spinning threads
    torch.set_flush_denormal(True)  # a confident background logit has a denormal gradient, which is very slow
