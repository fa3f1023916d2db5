"""Model files that behave, and ones that do not."""

import numpy as np
from inference.toy_models import save
from onnx import TensorProto, helper

from unrain.inference.modelfile import ModelInfo

INFO = ModelInfo(multiple=1, context=0)


def darkening(path, levels):
    """Takes `levels` off every pixel, so that an output shows which model made it."""
    nodes = [helper.make_node("Mul", ["x", "zero"], ["blank"]), helper.make_node("Sub", ["blank", "levels_"], ["y"])]
    return save(path, nodes, {"zero": np.float32(0), "levels_": np.float32(levels)}, INFO)


def brittle(path, levels=3):
    """Darkens too, but fails on any picture with a pure white pixel in it. The self-test's picture has none."""
    nodes = [
        helper.make_node("ReduceMax", ["x"], ["peak"], keepdims=0),
        helper.make_node("Cast", ["peak"], ["index"], to=TensorProto.INT64),
        helper.make_node("Gather", ["table", "index"], ["step"]),
        helper.make_node("Mul", ["x", "zero"], ["blank"]),
        helper.make_node("Sub", ["blank", "step"], ["y"]),
    ]
    return save(path, nodes, {"zero": np.float32(0), "table": np.full(255, levels, np.float32)}, INFO)
