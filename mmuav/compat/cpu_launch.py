"""MMEngine's launchers select a CUDA device even for gloo. Join the process group without one."""

from unittest import mock

import torch
from mmengine.dist import init_dist


def init_cpu_dist(launcher: str, **options: object) -> None:
    with mock.patch.object(torch.cuda, "set_device"):
        init_dist(launcher, **{**options, "backend": "gloo"})
