"""One pixel convention for training, scoring and detection: upright by EXIF, 8-bit BGR, no alpha."""

import os
import warnings
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image

from mmuav.errors import UserError

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp"})
MAX_PIXELS = 150_000_000
_WIDTH, _HEIGHT, _ORIENTATION = 0x0100, 0x0101, 0x0112
_ENDINGS = {"JPEG": b"\xff\xd9", "MPO": b"\xff\xd9", "PNG": b"IEND\xaeB`\x82"}
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MAX_PIXELS is the limit here


class Header(NamedTuple):
    """An image's upright size and its EXIF orientation. `whole` says that the file ends as its format must."""

    width: int
    height: int
    orientation: int = 1
    whole: bool = True


def _header(path: str) -> Header:
    try:
        with open(path, "rb") as stream, Image.open(stream, formats=("JPEG", "PNG", "BMP", "WEBP", "TIFF")) as image:
            tags = image.getexif() if "exif" in image.info or image.format == "TIFF" else {}
            # Pillow gives a TIFF's size upright already; its tags have the stored one.
            width, height = (tags[_WIDTH], tags[_HEIGHT]) if image.format == "TIFF" else image.size
            orientation = tags.get(_ORIENTATION, 1)
            ending = _ENDINGS.get(image.format or "")
            stream.seek(-8, os.SEEK_END)
            whole = bool(ending and stream.read().endswith(ending))
    except Image.DecompressionBombError as error:
        raise UserError(f"{path}: more than the limit of {MAX_PIXELS:,} pixels") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise UserError(f"{path}: {getattr(error, 'strerror', None) or 'not a readable image'}") from error
    if width * height > MAX_PIXELS:
        raise UserError(f"{path}: {width}x{height} is more than the limit of {MAX_PIXELS:,} pixels")
    return Header(*((height, width) if orientation in (5, 6, 7, 8) else (width, height)), orientation, whole)


def _decode(path: str, flags: int) -> np.ndarray:
    image = cv2.imdecode(np.fromfile(path, np.uint8), flags)
    if image is None:
        raise UserError(f"{path}: the image is truncated or damaged")
    return image


def probe_image(path: str) -> Header:
    """The header. Decodes only a file whose ending does not show that it is whole."""
    header = _header(path)
    if not header.whole:
        _decode(path, cv2.IMREAD_REDUCED_GRAYSCALE_8)
    return header


def read_image(path: str, flags: int = cv2.IMREAD_COLOR) -> np.ndarray:
    _header(path)  # refuses an oversized image before any memory is spent on it
    return _decode(path, flags)


def as_pixels(image: Any) -> np.ndarray:
    if isinstance(image, str | os.PathLike):
        return read_image(os.fspath(image))
    image = np.asarray(image)
    channels = 1 if image.ndim == 2 else image.shape[2] if image.ndim == 3 else 0
    if image.dtype not in (np.uint8, np.uint16) or channels not in (1, 3, 4) or not image.size:
        raise UserError(f"Expected one 8- or 16-bit BGR image [H, W, 3], not {image.dtype} {list(image.shape)}")
    image = (image >> 8).astype(np.uint8) if image.dtype == np.uint16 else image
    return image if channels == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR if channels == 1 else cv2.COLOR_BGRA2BGR)
