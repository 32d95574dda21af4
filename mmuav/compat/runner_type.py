"""MMDetection's scripts honour a config's `runner_type`, but `Runner.from_cfg` itself passes over it."""

from typing import Any

from mmengine.registry import RUNNERS
from mmengine.runner import Runner


def honour_runner_type() -> None:
    upstream = Runner.from_cfg.__func__

    def from_cfg(cls: type, cfg: Any) -> Runner:
        if cls is Runner and str(cfg.get("runner_type")).startswith("mmuav."):
            return RUNNERS.build(cfg)
        return upstream(cls, cfg)

    Runner.from_cfg = classmethod(from_cfg)
