"""YOLOv11's five sizes."""

from collections.abc import Iterable
from dataclasses import dataclass

from mmuav.errors import UserError


@dataclass(frozen=True)
class Scale:
    depth: int
    width: float
    max_channels: int
    c3k_everywhere: bool

    def channels(self, *nominal: int) -> list[int]:
        return [int(min(count, self.max_channels) * self.width) for count in nominal]

    def backbone_channels(self) -> list[int]:
        """Of the backbone's outputs at strides 4, 8, 16 and 32."""
        return self.channels(256, 512, 512, 1024)

    def neck_channels(self) -> list[int]:
        return self.channels(128, 256, 512, 1024)


_SCALES = {
    "n": Scale(1, 0.25, 1024, False),
    "s": Scale(1, 0.5, 1024, False),
    "m": Scale(1, 1.0, 512, True),
    "l": Scale(2, 1.0, 512, True),
    "x": Scale(2, 1.5, 512, True),
}


def scale_named(name: str, known: Iterable[str] = _SCALES) -> Scale:
    if name not in list(known):
        raise UserError(f"The scale must be one of {', '.join(known)}, not {name!r}")
    return _SCALES[name]
