"""Signs that a change in a still scene is a thing, and not rain.

A streak is brighter than what it hides, thin, upright, colourless, half clear, and gone in the next frame. Each sign
measures one way of being otherwise, for each cell. Any one of them is enough to keep what is there.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from unrain.media.video.picture import Plane
from unrain.streams.background import Background
from unrain.streams.cells import box, means, peaks

_WHITE = 235
_OPACITY = 0.62  # Rain hides at most this much of what is behind it.
_GREYING = 0.4  # And takes at most this much of its colour.


@dataclass(frozen=True)
class Limit:
    """A sign counts once it passes `least` plus `gain` times its usual value in that place, or passes `most`."""

    least: int
    gain: float
    most: int
    settles: bool = False
    """Whether the sign means that the background itself has changed."""


LIMITS = {
    "dark": Limit(7, 3, 30),
    "wide": Limit(6, 3, 30),
    "short": Limit(12, 3, 50),
    "opaque": Limit(8, 1, 30),
    "coloured": Limit(5, 2.5, 20),
    "lasting": Limit(8, 3, 30, settles=True),
    "broad": Limit(8, 3, 32, settles=True),  # In quarters of a level.
    "sliding": Limit(12, 2, 40, settles=True),  # In 32nds of a level.
}


class Change:
    """How a frame differs from its background."""

    def __init__(self, background: Background) -> None:
        self._background = background
        self._luma, self._behind = background.frame[0], background.planes[0]
        self._up = cv2.subtract(self._luma, self._behind)
        self._down = cv2.subtract(self._behind, self._luma)

    def signs(self) -> dict[str, Plane]:
        """The strength of each sign in `LIMITS`, in levels."""
        back, luma, behind = self._background, self._luma, self._behind
        up = _soft(self._up)
        beyond_rain = cv2.addWeighted(luma, 1, behind, _OPACITY - 1, -_WHITE * _OPACITY)
        lasting = cv2.max(cv2.subtract(back.darkest, behind), cv2.subtract(behind, back.brightest))
        steady = cv2.min(cv2.max(behind, back.darkest), cv2.max(luma, back.previous))
        return {
            "dark": peaks(_soft(self._down)),
            "wide": peaks(cv2.erode(self._up, box(7, 3))),
            "short": peaks(cv2.addWeighted(up, 1, _going_on(up), -1.5, 0)),
            "opaque": peaks(cv2.erode(beyond_rain, box(3, 3))),
            "coloured": self._coloured(),
            "lasting": peaks(_soft(lasting)),
            "broad": _mean_difference(steady, behind, 5, 4),
            "sliding": self._sliding(),
        }

    def streaks(self, where: Plane) -> float:
        """The share of cells with a bright streak in them. Noise and tremor make dark ones too, which count against."""
        counts = []
        for change in (self._up, self._down):
            thin = cv2.morphologyEx(change[::2], cv2.MORPH_TOPHAT, box(7, 1))
            long = cv2.erode(cv2.dilate(thin, box(3, 1)), box(1, 4))
            counts.append(np.count_nonzero((peaks(long, down=2) > 8) & (where > 0)))
        return float(counts[0] - 3 * counts[1]) / where.size

    def _coloured(self) -> Plane:
        back = self._background
        beyond = []
        for chroma, behind in zip(back.frame[1:], back.planes[1:], strict=True):
            greyed = cv2.convertScaleAbs(behind, alpha=1 - _GREYING, beta=128 * _GREYING)
            allowed = cv2.min(cv2.max(chroma, cv2.min(behind, greyed)), cv2.max(behind, greyed))
            beyond.append(cv2.absdiff(chroma, allowed))
        down, across = (4 * own // whole for own, whole in zip(beyond[0].shape, self._luma.shape, strict=True))
        return peaks(cv2.max(*beyond), down, across)

    def _sliding(self) -> Plane:
        """Darkening on one side of edges and not on the other, which shows a shift of even a tenth of a pixel."""
        wide = cv2.copyMakeBorder(self._behind, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
        shifts = []
        for before, after in ((wide[1:-1, :-2], wide[1:-1, 2:]), (wide[:-2, 1:-1], wide[2:, 1:-1])):
            rising, falling = (cv2.min(self._down, cv2.subtract(*pair)) for pair in ((after, before), (before, after)))
            shifts.append(_mean_difference(rising, falling, 7, 32))
        return cv2.add(*shifts)


def _soft(plane: Plane) -> Plane:
    return cv2.GaussianBlur(plane, (3, 3), 0)


def _going_on(up: Plane) -> Plane:
    """How much of each pixel's brightness goes on for four rows up or down, slanting or not. A ball's does not."""
    ways = []
    for here, there in ((slice(None, -2), slice(2, None)), (slice(2, None), slice(None, -2))):
        run = up
        for _ in range(2):
            near, run = cv2.dilate(run, box(3, 1)), up.copy()
            np.minimum(up[here], near[there], out=run[here])
        ways.append(run)
    return cv2.max(*ways)


def _mean_difference(first: Plane, second: Plane, cells: int, scale: float) -> Plane:
    """The size of the mean of `first - second` over `cells` by `cells` cells, times `scale`."""
    centred = means(cv2.addWeighted(first, 4, second, -4, 128))
    mean = cv2.boxFilter(centred, cv2.CV_32F, (cells, cells))
    return cv2.convertScaleAbs(mean, alpha=scale / 4, beta=-32 * scale)
