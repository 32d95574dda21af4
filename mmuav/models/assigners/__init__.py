from mmuav.models.assigners.task_aligned import TaskAlignedAssigner

__all__ = ["TaskAlignedAssigner"]
