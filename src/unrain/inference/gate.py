"""Whether it rains at all, decided once a picture so that its tiles agree."""

import cv2
import numpy as np
from numpy.typing import NDArray

DRY = 0.4
"""At or below this mean probability of rain, the picture is left alone."""
WET = 0.65
"""At or above this, the whole residual is used."""


def gate(residual: NDArray[np.int16], rain: NDArray[np.uint8]) -> None:
    """Scale `residual` in place by how surely the graph's `rain` map says that it rains."""
    gain = (float(rain.mean()) / 255 - DRY) / (WET - DRY)
    if gain <= 0:
        residual.fill(0)
    elif gain < 1:
        cv2.addWeighted(residual, gain, residual, 0, 0, dst=residual)
