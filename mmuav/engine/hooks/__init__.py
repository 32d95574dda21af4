from mmuav.engine.hooks.checkpoint import CheckpointHook
from mmuav.engine.hooks.distillation import DistillationHook
from mmuav.engine.hooks.drawing import DrawingHook
from mmuav.engine.hooks.ema import EMAHook
from mmuav.engine.hooks.mining import MiningHook
from mmuav.engine.hooks.progress import ProgressHook
from mmuav.engine.hooks.schedule import ScheduleHook

__all__ = ["CheckpointHook", "DistillationHook", "DrawingHook", "EMAHook", "MiningHook", "ProgressHook", "ScheduleHook"]
