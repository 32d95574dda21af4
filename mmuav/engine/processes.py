"""The process group."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from mmengine import dist
from mmengine.config import Config

from mmuav.compat.cpu_launch import init_cpu_dist


def join_processes(config: Config) -> bool:
    """Enter the group, if there is a launcher and this process is not in it yet. Says whether it did."""
    launcher = config.get("launcher", "none")
    if launcher == "none" or dist.is_distributed():
        return False
    options = config.get("env_cfg", {}).get("dist_cfg", {})
    (dist.init_dist if torch.cuda.is_available() else init_cpu_dist)(launcher, **options)
    return True


@contextmanager
def process_group(config: Config) -> Iterator[None]:
    """After a failure the group is left as it is, since taking it down would wait for the other ranks."""
    joined = join_processes(config)
    yield
    if joined:
        dist.barrier()
        torch.distributed.destroy_process_group()
