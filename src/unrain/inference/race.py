"""`python -m unrain.inference.race MODEL` prints how many times as fast OpenVINO is as ONNX Runtime, on one core."""

import sys
import time
import timeit
from functools import partial

import numpy as np

from unrain.inference.model import open_model


def cpu_seconds(model: str, device: str) -> float:
    """The best of three runs on one tile."""
    opened = open_model(model, device=device, threads=1)
    side = opened.info.tile or 640
    run = partial(opened.residual, np.full((side, side, 3), 128, np.uint8))
    return min(timeit.repeat(run, timer=time.process_time, repeat=3, number=1))


if __name__ == "__main__":
    print(cpu_seconds(sys.argv[1], "cpu") / cpu_seconds(sys.argv[1], "openvino"))
