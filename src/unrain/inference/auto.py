"""The `auto` device: ONNX Runtime, until a long job shows that OpenVINO is faster for this model on this machine.

Which is faster depends on both, so it is measured. That costs about a second, so short jobs never do it. It happens in
a child process, where CPU time compares fairly on a busy machine, and where a loss leaves no library in our memory.
"""

import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unrain.inference.backends import Graph

PATIENCE = 15.0
"""Seconds of running the graph before OpenVINO is tried."""
SPEEDUP = 1.15
"""The back ends round differently, so a near tie must not be decided anew in each run."""


class Auto:
    """A graph that moves from `first` to `second()` if `second_wins()`, which is asked once, in the background."""

    def __init__(self, first: Graph, second: Callable[[], Graph], second_wins: Callable[[], bool]) -> None:
        self._graph, self._second = first, second
        self._trial = threading.Thread(target=lambda: self._won.set() if second_wins() else None, daemon=True)
        self._won = threading.Event()
        self._lock = threading.Lock()
        self._seconds = 0.0

    def __call__(self, tile: NDArray[np.uint8], outputs: Sequence[str]) -> list[NDArray[Any]]:
        start = time.perf_counter()
        results = self._graph(tile, outputs)
        with self._lock:
            self._seconds += time.perf_counter() - start
            if self._seconds > PATIENCE and self._trial.ident is None:
                self._trial.start()
            if self._won.is_set():
                self._won.clear()
                self._graph = self._second()
        return results


def openvino_wins(path: Path) -> bool:
    """Whether OpenVINO runs this model file, and clearly faster."""
    command = [sys.executable, "-P", "-m", "unrain.inference.race", str(path)]
    race = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    return race.returncode == 0 and float(race.stdout) > SPEEDUP
