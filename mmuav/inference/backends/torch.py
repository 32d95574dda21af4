import functools
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mmuav.checkpoints.format import restore_model
from mmuav.errors import UserError
from mmuav.models.deployed import Deployed
from mmuav.models.detector import UAVDetector
from mmuav.models.preprocessor import FramePreprocessor
from mmuav.models.upstream import Upstream


class Runtime:
    """On a GPU the dense part of our own models runs in fp16, and as a CUDA graph once a frame size repeats."""

    name = "torch"

    def __init__(self, path: Path, device: str | None = None) -> None:
        model, self.spec = restore_model(path)
        if not isinstance(model.data_preprocessor, FramePreprocessor):
            raise UserError(f"{path} has its own test pipeline. Run it with tools/test.py or DetInferencer.")
        self.device = device or ("cuda" if torch.cuda.is_available() else "cpu")
        self.model: Any = Deployed(model) if isinstance(model, UAVDetector) else Upstream(model, self.spec)
        self._graphed = self.device == "cuda" and isinstance(self.model, Deployed)
        self.model.to(self.device, torch.float16 if self._graphed else torch.float32)
        self._graph = functools.lru_cache(2)(self._capture)
        self._last_shape: tuple = ()

    def _capture(self, shape: tuple) -> tuple[Any, torch.Tensor, Any]:
        frames, graph = torch.zeros(shape, dtype=torch.uint8, device=self.device), torch.cuda.CUDAGraph()
        self.model.scan(frames)  # libraries choose their kernels outside the capture
        with torch.cuda.graph(graph):
            views = self.model.scan(frames)
        return graph, frames, views

    @torch.inference_mode()
    def __call__(self, frame: np.ndarray, score_thr: float) -> tuple[np.ndarray, ...]:
        frames = torch.from_numpy(frame)[None]
        if self._graphed and frames.shape == self._last_shape:
            graph, captured, views = self._graph(frames.shape)
            captured.copy_(frames)
            graph.replay()
        else:
            views = self.model.scan(frames.to(self.device))
        self._last_shape = frames.shape
        return tuple(x.cpu().numpy() for x in self.model.candidates(views, score_thr))
