"""Running a model file on pixels, with no torch."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unrain.inference.model import Model, open_model
    from unrain.inference.modelfile import ModelInfo
    from unrain.inference.residual import apply

__all__ = ["Model", "ModelInfo", "apply", "open_model"]

_HOMES = {"Model": "model", "open_model": "model", "ModelInfo": "modelfile", "apply": "residual"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that training can write model files on a machine with no OpenCV."""
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
