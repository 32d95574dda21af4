"""H.264 that common players open, whole up to the last second even if the process is killed."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

_TICK = Fraction(1, 90_000)
_FRAGMENTS = dict(movflags="frag_keyframe+empty_moov", frag_duration="500000", flush_packets="1")


class VideoWriter:
    def __init__(self, path: Path, shape: tuple[int, ...], rate: Fraction) -> None:
        self.shape, self._last = shape, -1
        self._container = av.open(path.absolute(), "w", "mp4", options=_FRAGMENTS)
        options = dict(preset="ultrafast", crf="23", g=str(max(round(rate), 1)))
        self._stream = self._container.add_stream("libx264", rate.limit_denominator(1001), options)
        self._stream.cctx.height, self._stream.cctx.width = (side + side % 2 for side in shape[:2])
        self._stream.cctx.pix_fmt, self._stream.cctx.time_base = "yuv420p", _TICK

    def write(self, image: np.ndarray, seconds: float) -> None:
        if image.shape[0] % 2 or image.shape[1] % 2:  # 4:2:0 needs even sides
            image = cv2.copyMakeBorder(image, 0, image.shape[0] % 2, 0, image.shape[1] % 2, cv2.BORDER_REPLICATE)
        frame = av.VideoFrame.from_numpy_buffer(cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420), "yuv420p")
        frame.pts = self._last = max(round(seconds / _TICK), self._last + 1)
        frame.time_base = _TICK
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        try:
            self._container.mux(self._stream.encode())
        finally:
            self._container.close()
