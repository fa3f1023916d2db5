"""NIQE (Mittal, Soundararajan and Bovik, 2013): how far a picture's statistics lie from those of pristine photos."""

import math
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from unrain.errors import InputError
from unrain.metrics.signals import Plane, as_rgb, blur, planes

BLOCK = 96
_HALVING = np.array([-3, -9, 29, 111, 111, 29, -9, -3]) / 256  # MATLAB's antialiased bicubic, at a half
_NEIGHBOURS = ((0, 1), (1, 0), (1, 1), (1, -1))


def niqe(picture: ArrayLike) -> float:
    """The score of the luma's whole 96-pixel blocks. Lower is more natural; good photos score 2 to 5."""
    pixels = as_rgb(picture)
    height, width = (side - side % BLOCK for side in pixels.shape[:2])
    if not height or not width:
        raise InputError(f"NIQE needs at least {BLOCK}x{BLOCK} pixels, not {pixels.shape[1]}x{pixels.shape[0]}")
    luma = np.vstack([planes(pixels[top : top + BLOCK, :width])[0] for top in range(0, height, BLOCK)])
    features = np.hstack([_features(luma, BLOCK), _features(_halve(_halve(luma).T).T, BLOCK // 2)])
    whole = features[np.isfinite(features).all(axis=1)]
    if not len(whole):
        raise InputError("NIQE is not defined for a picture with no texture")
    pristine = _pristine()
    spread = np.cov(whole, rowvar=False) if len(whole) > 1 else 0
    offset = pristine[0] - np.nanmean(features, axis=0)
    return math.sqrt(offset @ np.linalg.pinv((pristine[1:] + spread) / 2, hermitian=True) @ offset)


@cache
def _pristine() -> Plane:
    return np.loadtxt(Path(__file__).with_name("niqe_pristine.txt"))


@cache
def _shapes() -> tuple[Plane, Plane, Plane, Plane]:
    """The grid of shapes, with each one's ratio of moments, and its factors for the scale and for the mean."""
    shape = np.arange(200, 10001) / 1000
    one, two, three = (np.array([math.gamma(order / value) for value in shape.tolist()]) for order in (1, 2, 3))
    return shape, two**2 / (one * three), np.sqrt(one / three), two / one


def _halve(plane: Plane) -> Plane:
    """Half as many rows."""
    padded = np.pad(plane, ((3, 3), (0, 0)), mode="symmetric")
    halved: Plane = np.lib.stride_tricks.sliding_window_view(padded, len(_HALVING), axis=0)[::2] @ _HALVING
    return halved


def _features(plane: Plane, side: int) -> Plane:
    """18 features for each block, worked out a row of blocks at a time."""
    padded, rows = np.pad(plane, 3, mode="edge"), []
    for top in range(0, len(plane), side):
        band = padded[top : top + side + 6]
        mean = blur(band, 7, 7 / 6)
        deviation = np.sqrt(np.abs(blur(band * band, 7, 7 / 6) - mean * mean))
        offsets = plane[top : top + side] - mean
        offsets[np.abs(offsets) < 1e-9] = 0  # in flat parts, the sign would be rounding's choice
        blocks = np.ascontiguousarray((offsets / (deviation + 1)).reshape(side, -1, side).swapaxes(0, 1))
        shape, _, left, right = _fit(blocks)
        columns = [shape, (left + right) / 2]
        for shift in _NEIGHBOURS:
            columns += _fit(blocks * np.roll(blocks, shift, axis=(1, 2)))
        rows.append(np.stack(columns, axis=1))
    return np.vstack(rows)


def _fit(blocks: Plane) -> tuple[Plane, Plane, Plane, Plane]:
    """Each block's asymmetric generalised Gaussian: shape, mean, left and right scale. NaN where it has one sign."""
    values = blocks.reshape(len(blocks), -1)
    below, above = np.minimum(values, 0), np.maximum(values, 0)
    low, high = np.vecdot(below, below), np.vecdot(above, above)
    with np.errstate(invalid="ignore", divide="ignore"):
        left, right = np.sqrt(low / (values < 0).sum(axis=1)), np.sqrt(high / (values > 0).sum(axis=1))
        skew = left / right
        ratio = (above.sum(axis=1) - below.sum(axis=1)) ** 2 / ((low + high) * values.shape[1])
        ratio *= (skew**3 + 1) * (skew + 1) / (skew**2 + 1) ** 2
    shapes, ratios, scales, means = _shapes()
    nearest = np.searchsorted((ratios[1:] + ratios[:-1]) / 2, np.nan_to_num(ratio))
    left, right = left * scales[nearest], right * scales[nearest]
    return shapes[nearest], (right - left) * means[nearest], left, right
