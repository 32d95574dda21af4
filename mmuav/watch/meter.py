"""A count, and how fast it has lately grown."""

import time
from collections import deque

_WINDOW = 10.0  # seconds


class Meter:
    """One thread ticks, and any may read."""

    def __init__(self) -> None:
        self.total = 0
        self._ticks: deque[float] = deque(maxlen=600)

    def tick(self) -> None:
        self.total += 1
        self._ticks.append(time.monotonic())

    def restart_rate(self) -> None:
        self._ticks.clear()

    @property
    def rate(self) -> float:
        now = time.monotonic()
        recent = [tick for tick in self._ticks.copy() if now - tick < _WINDOW]
        return len(recent) / max(now - recent[0], 1) if recent else 0.0
