"""MMDeploy 1.3.1 rewrites the TorchScript exporter, which is no longer torch's default."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

import torch
import torchvision  # noqa: F401 - its NMS runs inside the trace, where it could not be imported


@contextmanager
def torchscript_exporter() -> Iterator[None]:
    with mock.patch.object(torch.onnx, "export", functools.partial(torch.onnx.export, dynamo=False)):
        yield
