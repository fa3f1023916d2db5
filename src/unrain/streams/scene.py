"""What earlier frames say about this one: where things move, whether rain falls, and what is behind it."""

from dataclasses import dataclass

import cv2
import numpy as np

from unrain.media.video.picture import Plane, Planes
from unrain.streams.background import MEMORY, Background
from unrain.streams.cells import CELL, box, means, peaks, spread
from unrain.streams.signs import LIMITS, Change

BLOCK = CELL * CELL
"""What is usual is learnt for blocks of this many pixels a side, and planes are padded to whole blocks."""

_WEAK = 0.6  # Next to a sign that counts, this much of the limit is enough.
_LEARNING = 0.04
_SETTLING = 4  # Frames of change after which a cell's background is given up.
_PANNING = 0.5  # The share of the most detailed cells that must change for the camera itself to be moving.
_CALMING = 5  # Frames for which a camera that moved is not trusted.
_WET, _DRY, _POURING = 3e-4, 1e-4, 4e-3  # Shares of cells with a streak.


@dataclass(frozen=True)
class View:
    """A frame of a still camera. Planes are padded to whole blocks, and masks are by cell."""

    background: Planes
    moving: Plane
    busy: Plane
    """The moving cells whose background is not known, as they have been changing for a while."""
    raining: bool
    dry: bool


class Scene:
    """Takes the frames of one video in order, as planes of 8-bit levels."""

    def __init__(self) -> None:
        self._shapes: list[tuple[int, ...]] = []

    def look(self, levels: Planes) -> View | None:
        """What is known of this frame. None at the start, after a cut and while the camera moves."""
        frame = padded(levels)
        if [plane.shape for plane in levels] != self._shapes:
            self._shapes = [plane.shape for plane in levels]
            self._start(frame)
            return None
        self._count += 1
        background = self._background
        background.see(frame, self._doubt == 0)
        change = Change(background)
        signs = change.signs()
        limits = {name: self._limit(name) for name in LIMITS}
        changed, settled = _judge(signs, limits)
        busy = self._track(changed, settled)
        moving = changed | busy
        still = ~moving
        self._learn(signs, limits, busy)
        self._falling += 0.1 * (min(max(change.streaks(still), 0), _POURING) - self._falling)
        self._raining = self._falling > (_DRY if self._raining else _WET)
        if self._count >= MEMORY and _camera_moves(background.planes[0], changed):
            self._unsteady = _CALMING
        background.learn(still, busy)
        if self._unsteady:
            self._unsteady -= 1
            return None
        slack = 2 * (limits["dark"] - LIMITS["dark"].least)
        behind = background.within(spread(slack, frame[0])) if self._raining else frame
        return View(behind, moving, busy, self._raining, self._falling < _DRY)

    def _start(self, frame: Planes) -> None:
        self._background = Background(frame)
        cells = peaks(frame[0])
        self._usual = {name: np.zeros(peaks(cells).shape, np.float32) for name in LIMITS}
        self._age: Plane = np.zeros_like(cells)
        self._doubt: Plane = np.full_like(cells, MEMORY - 1)
        self._count = 0
        self._unsteady = MEMORY - 1
        self._falling, self._raining = 0.0, False

    def _limit(self, name: str) -> Plane:
        limit = LIMITS[name]
        usual = cv2.blur(self._usual[name], (3, 3))
        return np.minimum(cv2.convertScaleAbs(usual, alpha=limit.gain, beta=limit.least), limit.most)

    def _track(self, changed: Plane, settled: Plane) -> Plane:
        """The cells with no background: those that keep changing, and then until the last frames are free of it."""
        self._age = np.minimum(self._age + 1, _SETTLING) & changed
        doubted = ((self._age >= _SETTLING) | (settled > 0) | ((self._doubt > 0) & (changed > 0))).view(np.uint8)
        self._doubt = np.maximum(np.maximum(self._doubt, 1) - 1, doubted * (MEMORY - 1))
        return (self._doubt > 0) * np.uint8(255)

    def _learn(self, signs: dict[str, Plane], limits: dict[str, Plane], busy: Plane) -> None:
        """Get used to splashes and noise, each where they happen, but hardly to traffic."""
        rate = max(_LEARNING, 1 / (self._count + 3)) * np.where(peaks(busy), np.float32(0.3), np.float32(1))
        for name, usual in self._usual.items():
            usual += rate * (cv2.min(peaks(signs[name]), limits[name]) - usual)


def padded(levels: Planes) -> Planes:
    """The planes, grown to whole blocks of luma."""
    planes = []
    for plane in levels:
        down, across = (
            (whole + -whole % BLOCK) // round(whole / own) - own
            for whole, own in zip(levels[0].shape, plane.shape, strict=True)
        )
        planes.append(cv2.copyMakeBorder(plane, 0, down, 0, across, cv2.BORDER_REFLECT))
    return tuple(planes)


def _judge(signs: dict[str, Plane], limits: dict[str, Plane]) -> tuple[Plane, Plane]:
    """The cells in which something other than rain changed, and those in which the background did."""
    strong, weak, settled = (np.zeros_like(signs["dark"]) for _ in range(3))
    for name, sign in signs.items():
        limit = spread(limits[name], sign)
        counts = cv2.compare(sign, limit, cv2.CMP_GT)
        strong |= counts
        weak |= cv2.compare(sign, cv2.convertScaleAbs(limit, alpha=_WEAK), cv2.CMP_GT)
        if LIMITS[name].settles:
            settled |= counts
    return cv2.dilate(cv2.dilate(strong, box(7, 7)) & weak, box(3, 3)), cv2.dilate(settled, box(3, 3))


def _camera_moves(behind: Plane, changed: Plane) -> bool:
    """Whether most of the scene's detail changed. Blank parts, like the sky, look the same during a pan."""
    if cv2.countNonZero(changed) < 0.4 * _PANNING * changed.size:
        return False
    detail = cv2.boxFilter(cv2.morphologyEx(means(behind), cv2.MORPH_GRADIENT, box(3, 3)), cv2.CV_32F, (5, 5))[::2, ::2]
    return bool(np.mean(changed[::2, ::2][detail >= np.quantile(detail, 0.6)] > 0) > _PANNING)
