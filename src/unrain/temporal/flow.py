"""Dense optical flow between frames, by DIS (Kroeger et al., 2016) on shrunken pictures."""

from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

Plane = NDArray[np.uint8]
Flow = NDArray[np.float32]
"""hxwx2, in its own pixels: how far right and down each place of one frame lies in another."""

FLOW_PIXELS = 80_000
"""The most pixels that flow is computed on, which holds its cost to a few milliseconds at any frame size."""
_STREAK = np.ones((1, 3), np.uint8)


class FlowEstimator:
    """Flow between HxW frames, computed at 1/`shrink` of their size. Safe across threads.

    By default that is the finest within FLOW_PIXELS, and with `thorough` twice as fine.
    """

    def __init__(self, height: int, width: int, shrink: int | None = None, *, thorough: bool = False) -> None:
        fitting = (by for by in (2, 4, 8, 16) if height * width <= FLOW_PIXELS * by**2)
        self.shrink = shrink or next(fitting, 32) >> thorough
        self._size = max(width // self.shrink, 16), max(height // self.shrink, 16)
        self.fine = self.shrink <= 2
        """Small frames have the finest detail, and can afford to refine the flow and to be warped sharply."""

    def thumbnail(self, luma: Plane) -> Plane:
        """What `flow` compares: the frame shrunk, without thin bright upright things, or it would follow the rain."""
        small = cv2.morphologyEx(luma, cv2.MORPH_OPEN, _STREAK)
        while small.shape[1] >= 4 * self._size[0]:  # OpenCV halves a picture far faster than it shrinks it further.
            small = cv2.resize(small, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        return cast(Plane, cv2.resize(small, self._size, interpolation=cv2.INTER_AREA))

    def flow(self, here: Plane, there: Plane) -> Flow:
        """The flow from one thumbnail to another."""
        dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        dis.setFinestScale(0)
        dis.setGradientDescentIterations(6)
        dis.setVariationalRefinementIterations(3 if self.fine else 0)
        dis.setPatchStride(4 if self.fine else 6)  # On large frames half as many patches align as well.
        return cast(Flow, dis.calc(here, there, cast(Any, None)))


def chained(first: Flow, second: Flow) -> Flow:
    """The flow of two steps in a row."""
    return np.asarray(first + warp(second, first), np.float32)


class Warp:
    """Aligns the other frame of `flow` to its first, for pictures of one height and width."""

    def __init__(self, flow: Flow, height: int, width: int) -> None:
        size = width, height
        # OpenCV enlarges two planes three times as fast as one picture of two channels.
        self._shifts = [cv2.resize(flow[..., axis] * (size[axis] / flow.shape[1 - axis]), size) for axis in (0, 1)]

    def __call__(self, picture: NDArray[Any], sharp: bool = False) -> NDArray[Any]:
        """One or four channels are fastest. `sharp` is bicubic, which takes three times as long."""
        mode = (cv2.INTER_CUBIC if sharp else cv2.INTER_LINEAR) | cv2.WARP_RELATIVE_MAP
        return cv2.remap(picture, self._shifts[0], self._shifts[1], mode, borderMode=cv2.BORDER_REPLICATE)


def warp(picture: NDArray[Any], flow: Flow, sharp: bool = False) -> NDArray[Any]:
    """`Warp` for one picture of any size."""
    return Warp(flow, *picture.shape[:2])(picture, sharp)
