"""Any depth as 8 bits. A picture keeps its tones, and a measurement, such as a thermal frame, is stretched."""

import numpy as np

_SAMPLE = 256  # rows and columns, about, from which statistics are taken
_PICTURE = 1 / 4  # of the full scale: how much a picture uses
_NOISE = 1 / 64  # of the level: the least room that is left for a hot spot, so that it outshines the noise


def _is_widened(image: np.ndarray, full: int) -> bool:
    """Whether these are 8-bit values, only multiplied."""
    if not 0 <= image.min() <= image.max() <= full:
        return False
    steps = (256, 257) if full == 65535 else (full / 255,)
    return any(np.abs((levels := image / np.float32(step)) - np.rint(levels)).max() < 1e-3 for step in steps)


def _scaled(image: np.ndarray, low: float, high: float) -> np.ndarray:
    levels = np.clip(image, np.float32(low), np.float32(high), dtype=np.float32)
    levels -= np.float32(low)
    levels *= np.float32(255 / ((high - low) or 1))
    return np.rint(levels, out=levels).astype(np.uint8)


def _peak(image: np.ndarray, bulk: float, reach: float) -> float:
    """Where the stretch ends. Two pixels side by side may take it `reach` past the bulk, and one alone a quarter."""
    pairs = (np.minimum(image[1:], image[:-1]), np.minimum(image[:, 1:], image[:, :-1]))
    supported = max(float(pair.max(initial=bulk)) for pair in pairs)
    return min(max(float(image.max()), bulk), max(supported, bulk + reach / 4), bulk + reach)


def to_8_bits(image: np.ndarray) -> np.ndarray:
    """`image` is [H, W] or [H, W, 3], of integers or floats."""
    if image.dtype == np.uint8:
        return image
    floating = image.dtype.kind == "f"
    sampled = np.s_[:: image.shape[0] // _SAMPLE | 1, :: image.shape[1] // _SAMPLE | 1]
    values = image[sampled][np.isfinite(image[sampled])].astype(np.float64)
    if not values.size:
        return np.zeros(image.shape, np.uint8)
    # Dead pixels, dead columns and borders stick at either end of the scale.
    live = values[(values != 0) & (values != 65535)]
    values = live if 2 * live.size > values.size else values
    low, middle, high = np.percentile(values, [1, 50, 99], method="nearest").tolist()
    if floating:
        image = np.nan_to_num(image, nan=middle, posinf=middle, neginf=middle)

    # The margin is for the overshoot that resizing leaves.
    scales = (1, 255, 65535) if floating else (255, 65535)
    if full := next((scale for scale in scales if -0.02 * scale <= low <= high <= 1.02 * scale), None):
        coloured = image.ndim == 3 and np.ptp(image[sampled], axis=2).any()
        used = high if coloured else high - low
        if used >= _PICTURE * full or (_is_widened(image[sampled], full) and _is_widened(image, full)):
            if full == 65535:
                return (np.clip(image, 0, full).astype(np.uint16) >> 8).astype(np.uint8)
            return _scaled(image, 0, full)

    # Clipping at a percentile would hide a small hot spot, and the extremes would let one bad pixel flatten the rest.
    image = image.astype(np.float32)
    reach = max(high - low, _NOISE * abs(middle)) or np.inf
    alive = np.where(image == 0, np.float32(middle), image)
    return _scaled(image, -_peak(-alive, -low, reach), _peak(alive, high, reach))
