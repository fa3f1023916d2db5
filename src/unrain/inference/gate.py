"""Whether it rains at all, decided once a picture so that its tiles agree."""

import cv2
import numpy as np
from numpy.typing import NDArray

QUANTILE = 0.75
"""A picture is judged by its rainiest quarter, as rain often shows only against what is dark."""
DRY = 0.75
"""At or below this probability of rain there, the picture is left alone."""
WET = 0.9
"""At or above this, the whole residual is used."""


def gate(residual: NDArray[np.int16], rain: NDArray[np.uint8]) -> None:
    """Scale `residual` in place by how surely the graph's `rain` map says that it rains."""
    gain = (float(np.quantile(rain, QUANTILE)) / 255 - DRY) / (WET - DRY)
    if gain <= 0:
        residual.fill(0)
    elif gain < 1:
        cv2.addWeighted(residual, gain, residual, 0, 0, dst=residual)
