"""Trying a model in a process of its own, so that one which crashes or hangs takes no camera with it."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from unrain.errors import InputError, UnrainError
from unrain.inference import open_model

TIMEOUT = 600
ODD_SIZE = (97, 131)
LARGEST = 2160
MOST_CHANGE = 12  # the mean change to the test card, in 8-bit levels, past which a model wrecks pictures
FAILED = 3


def self_test(path: Path, device: str, size: tuple[int, int], timeout: float = TIMEOUT) -> None:
    """Raise InputError if the model is at fault, and OSError if the test could not be carried out."""
    shapes = [f"{min(height, LARGEST)}x{min(width, LARGEST)}" for height, width in (ODD_SIZE, size)]
    command = [sys.executable, "-P", "-m", __name__, str(path), device, *shapes]
    try:
        result = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=timeout, check=False)
    except subprocess.TimeoutExpired:
        raise InputError(f"it did not finish its self-test in {timeout:g} seconds") from None
    if result.returncode == FAILED:
        raise InputError(f"it failed its self-test: {result.stdout.strip()}")
    if result.returncode in (1, -signal.SIGINT, -signal.SIGTERM):  # Python could not start, or the machine is stopping
        raise OSError(f"the self-test was cut short ({result.returncode}): {result.stderr.strip()[-300:]}")
    if result.returncode:
        raise InputError(f"it crashed its self-test with status {result.returncode}")


def _card(height: int, width: int) -> NDArray[np.uint8]:
    """Soft patches of colour, with nothing like rain in them."""
    patches = np.random.default_rng(0).integers(40, 216, (4, 4, 3), np.uint8)
    return np.asarray(cv2.resize(patches, (width, height), interpolation=cv2.INTER_LINEAR))


def _main(path: str, device: str, *shapes: str) -> None:
    if sys.platform != "win32":
        os.nice(10)  # the cameras come first
    try:
        model = open_model(path, device=device, threads=1)
        for shape in shapes:
            change = np.abs(model.residual(_card(*map(int, shape.split("x"))))).mean()
            if change > MOST_CHANGE:
                raise InputError(f"it changes a dry test picture by {change:.0f} levels on average")
    except (UnrainError, MemoryError) as error:
        print(str(error) or "it ran out of memory")
        sys.exit(FAILED)


if __name__ == "__main__":
    _main(*sys.argv[1:])
