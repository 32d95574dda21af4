"""One pixel convention for training, scoring and detection: upright by EXIF, 8-bit BGR, no alpha."""

import os
from collections.abc import Mapping
from typing import Any, BinaryIO, NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from mmuav.errors import UserError
from mmuav.io.depth import to_8_bits
from mmuav.structures.framing import resize

_JPEG_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"}
IMAGE_SUFFIXES = frozenset({*_JPEG_SUFFIXES, ".png", ".bmp", ".tif", ".tiff", ".webp", ".jp2", ".pgm", ".ppm", ".pnm"})
MAX_PIXELS = 150_000_000
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "JPEG2000", "PPM")
_ENDINGS = {"JPEG": b"\xff\xd9", "MPO": b"\xff\xd9", "PNG": b"IEND\xaeB`\x82"}
_AS_STORED = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH  # unlike IMREAD_UNCHANGED, this heeds EXIF
_REDUCED = {2: cv2.IMREAD_REDUCED_COLOR_2, 4: cv2.IMREAD_REDUCED_COLOR_4, 8: cv2.IMREAD_REDUCED_COLOR_8}


class Header(NamedTuple):
    """An image's upright size and its EXIF orientation. `whole` says that the file ends as its format must.

    `stack` says that more pictures follow the first, which alone is read.
    """

    width: int
    height: int
    orientation: int = 1
    whole: bool = True
    stack: bool = False
    is_jpeg: bool = False


def _tiff_size(tags: Mapping) -> tuple[int, int]:
    return tags[ExifTags.Base.ImageWidth], tags[ExifTags.Base.ImageLength]


def _stored_header(stream: BinaryIO) -> Header:
    """With the size before any turning."""
    try:
        image = Image.open(stream, formats=_FORMATS)
    except Image.UnidentifiedImageError:  # as for a TIFF of doubles or of float colour, which OpenCV does read
        stream.seek(0)
        (bare := Image.Exif()).load_from_fp(stream)
        return Header(*_tiff_size(bare), bare.get(ExifTags.Base.Orientation, 1), whole=False)
    tags = image.getexif() if "exif" in image.info or image.format == "TIFF" else {}
    size = _tiff_size(tags) if image.format == "TIFF" else image.size
    ending = _ENDINGS.get(image.format or "")
    stream.seek(-8, os.SEEK_END)
    whole = bool(ending and stream.read().endswith(ending))
    stack = image.format != "MPO" and getattr(image, "is_animated", False)
    return Header(*size, tags.get(ExifTags.Base.Orientation, 1), whole, stack, image.format in ("JPEG", "MPO"))


def read_header(path: str) -> Header:
    """Refuses an oversized image before any memory is spent on it."""
    try:
        with open(path, "rb") as stream:
            header = _stored_header(stream)
    except Image.DecompressionBombError as error:
        raise UserError(f"{path}: more than the limit of {MAX_PIXELS:,} pixels") from error
    except Exception as error:  # Pillow's parsers raise many kinds
        raise UserError(f"{path}: {getattr(error, 'strerror', None) or 'not a readable image'}") from error
    width, height = header[:2]
    if width * height > MAX_PIXELS:
        raise UserError(f"{path}: {width}x{height} is more than the limit of {MAX_PIXELS:,} pixels")
    return header._replace(width=height, height=width) if header.orientation in (5, 6, 7, 8) else header


def _decode(path: str, flags: int) -> np.ndarray:
    try:
        image = cv2.imdecode(np.fromfile(path, np.uint8), flags)
    except cv2.error as error:
        raise UserError(f"{path}: the image cannot be decoded ({error.err})") from error
    if image is None:
        raise UserError(f"{path}: the image is truncated or damaged")
    return image


def probe_image(path: str) -> Header:
    """The header. Decodes only a file whose ending does not show that it is whole."""
    header = read_header(path)
    if not header.whole:
        is_jpeg = os.path.splitext(path)[1].lower() in _JPEG_SUFFIXES
        _decode(path, cv2.IMREAD_REDUCED_GRAYSCALE_8 if is_jpeg else _AS_STORED)
    return header


def read_image(path: str, flags: int = _AS_STORED) -> np.ndarray:
    read_header(path)
    return _from_array(_decode(path, flags))


def read_resized(path: str, width: int, height: int) -> np.ndarray:
    """`resize` of `read_image`. A JPEG's decoder does the halvings that `resize` would begin with, at less cost."""
    header = read_header(path)
    shrinking = min(header.width / width, header.height / height)
    factors = [
        factor for factor in _REDUCED if factor < shrinking and not header.width % factor + header.height % factor
    ]
    flags = _REDUCED[max(factors)] if factors and header.is_jpeg else _AS_STORED
    return resize(_from_array(_decode(path, flags)), width, height)


def _from_array(image: np.ndarray) -> np.ndarray:
    channels = 1 if image.ndim == 2 else image.shape[2] if image.ndim == 3 else 0
    if image.dtype.kind not in "uif" or channels not in (1, 3, 4) or not image.size:
        raise UserError(f"Expected one grey or BGR image [H, W, 3], not {image.dtype} {list(image.shape)}")
    if channels == 1:
        return cv2.cvtColor(to_8_bits(image.reshape(image.shape[:2])), cv2.COLOR_GRAY2BGR)
    return np.ascontiguousarray(to_8_bits(image if channels == 3 else image[:, :, :3]))


def _from_pillow(image: Image.Image) -> np.ndarray:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # converting would clip these at 255
        return _from_array(np.asarray(image))
    return cv2.cvtColor(np.asarray(image.convert("RGBA")), cv2.COLOR_RGBA2BGR)


def as_pixels(image: Any) -> np.ndarray:
    """From a path, a Pillow image, or a grey, BGR or BGRA array of any depth."""
    if isinstance(image, str | os.PathLike):
        return read_image(os.fspath(image))
    return _from_pillow(image) if isinstance(image, Image.Image) else _from_array(np.asarray(image))
