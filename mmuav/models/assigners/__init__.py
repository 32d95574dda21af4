from mmuav.models.assigners.base import Assigner
from mmuav.models.assigners.task_aligned import TaskAlignedAssigner
from mmuav.models.assigners.upstream import build_assigner

__all__ = ["Assigner", "TaskAlignedAssigner", "build_assigner"]
