"""Sets such as Rain800 and DID-MDN, whose files hold the rainy and the clean picture side by side."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from unrain.datasets.pairs import Half
from unrain.datasets.pictures import read_rgb
from unrain.errors import InputError

_SAMPLES = 9
_ALIKE = 0.5  # halves of Rain800 files correlate above 0.9 and halves of ordinary photos below 0.4


def _likeness(left: NDArray[np.float32], right: NDArray[np.float32]) -> float:
    """The correlation of the halves' coarse vertical edges. Horizontal ones agree in any landscape."""
    small = (Image.fromarray(half).resize((24, 24), Image.Resampling.BOX) for half in (left, right))
    a, b = (np.diff(np.asarray(half), axis=1) for half in small)
    return float((a * b).sum() / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-6))


def _vote(path: Path) -> Half | None:
    """The clean half of one file, or None if it is an ordinary picture."""
    grey = read_rgb(path).mean(axis=2, dtype=np.float32)
    if grey.shape[1] % 2:
        return None
    left, right = np.hsplit(grey, 2)
    if _likeness(left, right) < _ALIKE:
        return None
    # Streaks are thin and bright, so they skew the fine detail of rainy minus clean upward, whatever the exposure.
    ridges = -np.diff(right - left, n=2, axis=1)
    return "left" if (ridges**3).sum() > 0 else "right"


def find_clean_half(paths: list[Path]) -> Half | None:
    """Which half is clean, judged on a few of the files; None if they are ordinary pictures."""
    votes = []
    for path in paths[:: max(1, len(paths) // _SAMPLES)][:_SAMPLES]:
        with suppress(InputError):  # whoever loads the file names it
            votes.append(_vote(path))
    halves = [vote for vote in votes if vote]
    if len(halves) <= len(votes) / 2:
        return None
    most = max(halves, key=halves.count)
    if halves.count(most) < 0.75 * len(halves):
        raise InputError(
            f"{paths[0].parent}: these files hold two pictures side by side, but the clean half is not always the "
            "same one; give each set on its own, or say which with --clean-half"
        )
    return most
