"""Times that only go forward, from cameras whose own may jump, repeat or be missing."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

_LEAP = 2.0  # seconds by which a step may outrun the real clock before it counts as a jump


@dataclass(frozen=True, slots=True)
class Stamped:
    """`dts`, `pts` and `duration` are in the stream's ticks, and `seconds` is the DTS. `arrived` is monotonic time."""

    packet: Any
    dts: int
    pts: int
    duration: int
    seconds: float
    arrived: float


class Timeline:
    """Keeps the camera's own steps where they are plausible, and otherwise takes the last step that was.

    With no `time_base` the stream has no times of its own, and packets are timed as they arrive.
    """

    def __init__(self, time_base: Fraction | None, rate: float) -> None:
        self.time_base = time_base or Fraction(1, 90_000)
        self._timed = time_base is not None
        self._tick = float(self.time_base)
        self._step = max(round(1 / rate / self._tick), 1)
        self._offset: int | None = None
        self._last_given: int | None = None
        self._last: Stamped | None = None

    def stamp(self, packet: Any, arrived: float) -> Stamped:
        given = packet.dts if self._timed else round(arrived / self._tick)
        last = self._last
        dts = last.dts + self._step if last else 0
        if given is not None and given != self._last_given:
            step = given + self._offset - last.dts if last and self._offset is not None else 0
            if last and 0 < step * self._tick < arrived - last.arrived + _LEAP:
                dts = last.dts + step
                self._step = min(step, 2 * self._step)  # a gap is not the new frame rate
            self._offset = dts - given
            self._last_given = given
        reordering = packet.pts - given if self._timed and given is not None and packet.pts is not None else 0
        pts = dts + (reordering if 0 < reordering * self._tick < _LEAP else 0)
        self._last = Stamped(packet, dts, pts, self._step, dts * self._tick, arrived)
        return self._last
