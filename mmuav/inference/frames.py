"""A frame, and where it came from."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from mmuav.io.urls import Url


@dataclass(frozen=True)
class Source:
    """`kind` is image, video or live. `name` holds no secret, and is the address unless another is given."""

    address: str | Url
    kind: str
    name: str = ""

    def __post_init__(self) -> None:
        if self.kind == "live" and isinstance(self.address, str):
            if self.address.isdecimal():
                object.__setattr__(self, "address", f"/dev/video{self.address}")
            elif not self.address.startswith("/dev/"):
                object.__setattr__(self, "address", Url(self.address, show_path=True))
        object.__setattr__(self, "name", self.name or str(self.address))


@dataclass
class Frame:
    """`index` counts from 0, dropped frames included. `seconds`, `rate` and `count` are a video's, or 0.

    `connection` is 0 in a file. A live source counts it from 1, and up each time that it is reopened.
    `last` says that the source ends with this frame.
    """

    source: Source
    index: int
    image: np.ndarray
    seconds: float = 0.0
    rate: Fraction = Fraction(0)
    count: int = 0
    connection: int = 0
    last: bool = False
