"""Adding a residual to pixels, in their own depth."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from unrain.errors import InputError

_STRIP_VALUES = 1 << 18


def apply(pixels: NDArray[Any], residual: NDArray[np.int16], strength: float = 1.0) -> NDArray[Any]:
    """`pixels` plus `strength` times a residual of the same shape, given in 8-bit levels. Floats are in 0..1.

    The sum saturates, and is exact wherever the residual is zero.
    """
    if pixels.shape != residual.shape:
        raise InputError(f"a residual of shape {residual.shape} does not fit pixels of shape {pixels.shape}")
    if pixels.dtype in (np.uint8, np.uint16):  # For mixed types, addWeighted takes half the time of add.
        level, depth = (1, cv2.CV_8U) if pixels.dtype == np.uint8 else (257, cv2.CV_16U)
        return cv2.addWeighted(pixels, 1, residual, level * strength, 0, dtype=depth).reshape(pixels.shape)
    if pixels.dtype.kind != "f":
        raise InputError(f"pixels must be uint8, uint16 or float, not {pixels.dtype}")
    result = np.empty(pixels.shape, pixels.dtype)
    rows = max(_STRIP_VALUES // pixels[0].size, 1)
    for top in range(0, len(pixels), rows):
        strip = pixels[top : top + rows]
        moved = strip + residual[top : top + rows] * np.float32(strength / 255)
        # A value that is already outside 0..1, as in an HDR picture, is not pulled in.
        result[top : top + rows] = np.clip(moved, np.minimum(strip, 0), np.maximum(strip, 1))
    return result
