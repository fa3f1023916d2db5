"""How hard it rains, on a scale from 0 to 1, judged by how much of a picture had to be darkened."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

STREAK = 12
"""A pixel was under rain if it was darkened by more levels than this."""
DOWNPOUR = 0.2
"""The share of pixels under rain that counts as 1. The scale goes with its square root."""

_LEVELS = ((0.03, "none"), (0.2, "light"), (0.5, "moderate"))


def rain_of(residual: NDArray[Any]) -> float:
    """How hard it rains in a picture, from its residual: clean minus rainy, in 8-bit levels."""
    return math.sqrt(min(np.count_nonzero(residual < -STREAK) / residual.size / DOWNPOUR, 1))


def level_of(rain: float) -> str:
    """`none`, `light`, `moderate` or `heavy`."""
    return next((name for below, name in _LEVELS if rain < below), "heavy")
