"""Fitting a whole schedule, its validation included, into a wall time."""

from dataclasses import dataclass

_FINAL_VAL_SHARE = 0.12
_RUNNING_VAL_SHARE = 0.03
_CLOSING_SECONDS = 2.5  # saving, plotting and exit


@dataclass
class TimeBudget:
    """`val_cost` is the time that one validation is expected to take."""

    seconds: float
    val_cost: float = 0.0

    @property
    def longest_validation(self) -> float:
        return _FINAL_VAL_SHARE * self.seconds

    def progress_after(self, progress: float, began: float, ended: float) -> float:
        """A step takes its share of the time that was left, so that a pause slows the schedule and never skips any."""
        spent = ended - began
        left = self.seconds - ended - self.val_cost - _CLOSING_SECONDS
        return 1 - (1 - progress) * left / (left + spent) if left > spent else 1.0

    def affords_validation(self, validating: float, elapsed: float) -> bool:
        return validating + self.val_cost <= _RUNNING_VAL_SHARE * elapsed
