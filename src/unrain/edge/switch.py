"""The model that the cameras run, which can change between any two frames."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unrain.inference import Model
from unrain.protocol import Pixels


@dataclass(frozen=True)
class Loaded:
    """An open model, with the release that brought it: 0 for the model in the config."""

    model: Model
    name: str
    release: int = 0


class Switch:
    """Runs the last of `chain`. If that fails on a frame which an earlier model manages, it is rolled back at once.

    A frame that no model manages is the frame's fault: its error is raised, and nothing changes.
    """

    def __init__(self, base: Loaded) -> None:
        self.chain: tuple[Loaded, ...] = (base,)
        self.lock = threading.RLock()
        self.on_failure: Callable[[Loaded, str], None] = lambda loaded, reason: None
        self.largest = (1, 1)  # the height and width of the largest frame so far, for the self-test
        self.frames = 0  # since the chain last changed

    @property
    def running(self) -> Loaded:
        return self.chain[-1]

    @property
    def name(self) -> str:
        return self.running.name

    def use(self, chain: tuple[Loaded, ...]) -> None:
        with self.lock:
            self.chain, self.frames = chain, 0

    def residual(self, rgb: Pixels) -> NDArray[np.int16]:
        self.largest = max(self.largest, (rgb.shape[0], rgb.shape[1]), key=math.prod)
        failed: list[tuple[Loaded, Exception]] = []
        for loaded in reversed(self.chain):
            try:
                residual = loaded.model.residual(rgb)
            except Exception as error:
                failed.append((loaded, error))
                continue
            for culprit, reason in failed:
                with self.lock:
                    if culprit in self.chain:  # another camera may have got here first
                        self.use(tuple(other for other in self.chain if other is not culprit))
                        self.on_failure(culprit, str(reason))
            self.frames += 1
            return residual
        raise failed[-1][1]
