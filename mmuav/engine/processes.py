"""The process group."""

import multiprocessing
import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from mmengine import dist
from mmengine.config import Config

from mmuav.compat.cpu_launch import init_cpu_dist
from mmuav.engine.failures import failing_together
from mmuav.engine.workers import start_fork_server


def _start_method(config: Config) -> str:
    return config.get("env_cfg", {}).get("mp_cfg", {}).get("mp_start_method", "fork")


def join_processes(config: Config) -> bool:
    """Enter the group, if there is a launcher and this process is not in it yet. Says whether it did."""
    launcher = config.get("launcher", "none")
    if launcher == "none" or dist.is_distributed():
        return False
    # Upstream would set these itself, each with a warning.
    multiprocessing.set_start_method(_start_method(config), force=True)
    for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    options = config.get("env_cfg", {}).get("dist_cfg", {})
    (dist.init_dist if torch.cuda.is_available() else init_cpu_dist)(launcher, **options)
    return True


@contextmanager
def process_group(config: Config) -> Iterator[None]:
    """After a failure the group is left as it is, since taking it down would wait for the other ranks."""
    if _start_method(config) == "forkserver":
        start_fork_server()
    if not join_processes(config):
        yield
        return
    with failing_together(dist.get_rank()):
        yield
        dist.barrier()
    torch.distributed.destroy_process_group()
