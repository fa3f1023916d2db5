"""The planes that the metrics look at, and the filter that they share."""

from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from unrain.errors import InputError, UsageError

Channel = Literal["y", "rgb"]
Plane = NDArray[np.float64]

_LUMA = np.array([65.481, 128.553, 24.966]) / 255


def as_rgb(picture: ArrayLike) -> NDArray[np.uint8]:
    """The picture as an array, if it is 8-bit RGB. Other depths are refused, as their peak would be a guess."""
    pixels = np.asarray(picture)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
        raise InputError(f"metrics take HxWx3 uint8 RGB, not {pixels.dtype} of shape {pixels.shape}")
    return pixels


def planes(pixels: NDArray[np.uint8], channel: Channel = "y") -> list[Plane]:
    """MATLAB's rounded 16..235 luma, or the three colours."""
    if channel == "y":
        return [np.floor(pixels @ _LUMA + 16.5)]
    if channel == "rgb":
        return [pixels[..., index].astype(np.float64) for index in range(3)]
    raise UsageError(f"the channel is 'y' or 'rgb', not {channel!r}")


def blur(plane: Plane, size: int, sigma: float) -> Plane:
    """The Gaussian mean of each whole `size` window, so smaller by `size - 1` each way."""
    taps = np.exp(-0.5 * ((np.arange(size) - size // 2) / sigma) ** 2)
    taps /= taps.sum()
    for _ in range(2):  # down the columns both times, where the product runs over whole rows
        plane = np.ascontiguousarray((sliding_window_view(plane, size, axis=0) @ taps).T)
    return plane
