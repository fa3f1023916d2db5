"""The parts of a camera's view that are never stored or sent."""

import hashlib
import json
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

Polygons = Sequence[Sequence[tuple[float, float]]]


def hidden_by(polygons: Polygons, height: int, width: int) -> NDArray[np.bool_]:
    """True on every pixel that a polygon touches, and on a small margin. Corners are shares of the width and height."""
    mask = np.zeros((height, width), np.uint8)
    for polygon in polygons:  # one at a time, or OpenCV leaves their overlap out
        corners = [np.round(np.multiply(polygon, (width, height))).astype(np.int32)]
        cv2.fillPoly(mask, corners, (1,))
        cv2.polylines(mask, corners, isClosed=True, color=(1,), thickness=4)
    return mask > 0


def owner_of(camera: str, polygons: Polygons) -> str:
    """A name for what is stored of a camera, which changes when its masks do."""
    return hashlib.sha256(json.dumps([camera, polygons]).encode()).hexdigest()[:16]
