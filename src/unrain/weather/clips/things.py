"""Dry things that move as rain might, and must survive. Each paints itself into a clip."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from unrain.weather.clips.draws import Floats, Rgb, paint, pick, spread, window

SUDDEN = 0.35
"""The share of things that appear in mid-picture, as from behind a wall."""
_FRACTION_BITS = 3  # OpenCV draws between pixels in fixed point.


def add_things(rng: Generator, clip: Floats, photos: Sequence[Rgb], mean: float) -> None:
    """Paint about `mean` things into the clip."""
    for _ in range(rng.poisson(mean)):
        kind = rng.random()
        if kind < 0.11:
            photo = pick(rng, photos)
            skin = window(photo, clip.shape[1], *rng.uniform(0, 200, 2)).astype(np.float32)
            _crossing(rng, clip, rng.uniform(5, 40, 2), rng.uniform(0, 180), spread(rng, 0.5, 15), skin)
        elif kind < 0.32:  # Road markings from a car: slanted bars that rush along their own length.
            axes, slant = np.array([spread(rng, 8, 50), spread(rng, 1.5, 8)]), pick(rng, (1, -1)) * rng.uniform(10, 65)
            _crossing(rng, clip, axes, slant, spread(rng, 10, 90), heading=np.radians(slant) + pick(rng, (0, np.pi)))
        elif kind < 0.55:  # Balls, sharp or drawn out by their speed.
            radius, drawn_out = spread(rng, 1.5, 7), pick(rng, (1, 1, 2, 4))
            axes = np.array([radius * drawn_out, radius])
            for _ in range(rng.integers(1, 4)):
                _crossing(rng, clip, axes, rng.normal(0, 15) if drawn_out > 1 else None, spread(rng, 4, 35))
        elif kind < 0.73:  # Birds and walkers far away.
            for _ in range(rng.integers(1, 4)):
                axes, flying = np.array([spread(rng, 1.2, 4), spread(rng, 4, 12)]), rng.random() < 0.3
                _crossing(rng, clip, axes, 90 * flying, spread(rng, 1, 20 if flying else 6))
        elif kind < 0.85:  # Sticks, poles and wipers.
            axes = np.array([spread(rng, 0.7, 2), spread(rng, 15, 120)])
            _crossing(rng, clip, axes, rng.normal(0, pick(rng, (0.1, 10, 60))), spread(rng, 3, 35))
        elif kind < 0.94:
            _jet(rng, clip)
        else:
            _blinking(rng, clip)


def _colour(rng: Generator) -> Floats:
    """Often white, as that is hardest to tell from rain."""
    grey = rng.uniform(170, 265) if rng.random() < 0.6 else rng.uniform(10, 220)
    return np.asarray(grey + rng.normal(0, pick(rng, (0, 5, 50, 80)), 3), np.float32).clip(0, 255)


def _crossing(
    rng: Generator,
    clip: Floats,
    axes: np.ndarray,
    angle: float | None,
    speed: float,
    skin: Floats | None = None,
    heading: float | None = None,
) -> None:
    """An opaque ellipse that crosses the picture again and again. By default an `angle` makes it move sideways."""
    size = clip.shape[1]
    if heading is None:
        anywhere = angle is None or skin is not None
        heading = rng.uniform(-np.pi, np.pi) if anywhere else rng.normal(pick(rng, (0, np.pi)), 0.3)
    start, step, colour = rng.uniform(0, size, 2), speed * np.array([np.cos(heading), np.sin(heading)]), _colour(rng)
    margin, line = min(axes.max(), 30), pick(rng, (cv2.LINE_AA, cv2.LINE_8))
    first = rng.integers(len(clip)) if rng.random() < SUDDEN else 0
    for time, frame in enumerate(clip[first:]):
        centre = (start + step * time + margin) % (size + 2 * margin) - margin
        cover = np.zeros((size, size), np.uint8)
        fine_centre, fine_axes = (tuple((each * 2**_FRACTION_BITS).astype(int).tolist()) for each in (centre, axes))
        cv2.ellipse(cover, fine_centre, fine_axes, angle or 0, 0, 360, 255, -1, line, _FRACTION_BITS)
        paint(frame, cover, colour if skin is None else window(skin, size, -centre[1], -centre[0]))


def _jet(rng: Generator, clip: Floats) -> None:
    """A fountain, or sparks: drops leave one point, rise, and fall in arcs."""
    size, sparks = clip.shape[1], rng.random() < 0.25
    count, life = int(spread(rng, 150, 1500) / (1 + 4 * sparks)), rng.uniform(15, 45)
    gravity = 8 * spread(rng, 60, 220) / life**2
    nozzle = np.array([rng.uniform(0.1, 0.9), rng.uniform(0.7, 1.4)]) * size
    lift = gravity * life / 2
    velocity = np.c_[rng.normal(rng.normal(0, 0.1), spread(rng, 0.04, 0.25), count), -rng.uniform(0.6, 1, count)] * lift
    born, shutter, width = rng.uniform(0, life, count), spread(rng, 0.3, 1.5), pick(rng, (1, 1, 2))
    colour = np.array((255, rng.uniform(150, 230), rng.uniform(40, 150)) if sparks else [rng.uniform(200, 255)] * 3)
    opacity, fresh = rng.uniform(0.5, 1), rng.random() < 0.3
    for time, frame in enumerate(clip):
        age = ((rng.uniform(0, life, count) if fresh else born + time) % life)[:, None, None] + [[0], [shutter]]
        paths = nozzle + velocity[:, None] * age + np.array([0, gravity / 2]) * age**2
        cover = np.zeros((size, size), np.uint8)
        cv2.polylines(cover, list(paths.astype(np.int32)), False, 255, width)
        paint(frame, cv2.GaussianBlur(cover, (0, 0), 0.6), colour.astype(np.float32), opacity)


def _blinking(rng: Generator, clip: Floats) -> None:
    """A few lamps that go on and off."""
    size = clip.shape[1]
    for _ in range(rng.integers(1, 5)):
        cover = np.zeros((size, size), np.uint8)
        cv2.circle(cover, rng.integers(size, size=2).tolist(), int(spread(rng, 2, 9)), 255, -1, cv2.LINE_AA)
        colour, period, phase = (
            np.maximum(_colour(rng), 255 * (rng.random(3) < 0.5)),
            rng.integers(2, 9),
            rng.integers(9),
        )
        for time, frame in enumerate(clip):
            if (time + phase) % period < period // 2:
                paint(frame, cover, colour.astype(np.float32))
