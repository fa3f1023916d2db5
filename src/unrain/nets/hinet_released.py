"""Reading a checkpoint in the key layout of HINet's released weights."""

from pathlib import Path

import torch

from unrain.errors import InputError
from unrain.nets.hinet import HINet


def import_hinet(path: str | Path) -> tuple[HINet, str, dict[str, int]]:
    """The network in a `.pth` file, with its preset and options. Only tensors are read: no code in the file runs."""
    with Path(path).open("rb") as file:
        try:
            saved = torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:  # Torch has no one class for a file that it cannot read.
            raise InputError(f"{path}: is damaged, or holds more than tensors and so is not safe to open") from error
    try:
        state = {key.removeprefix("module."): value for key, value in saved.get("params", saved).items()}
        levels = sum(key.startswith("down_path_1.") and key.endswith(".conv_1.weight") for key in state)
        options = {"width": len(state["conv_01.weight"]), "levels": levels}
        with torch.device("meta"):  # the shapes are checked before any memory is taken for them
            net = HINet(options["width"], levels)
        net.load_state_dict({key: value.float() for key, value in state.items()}, assign=True)
    except (AttributeError, KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"{path}: is not in HINet's released layout ({str(error)[:300]})") from error
    return net.eval(), "hinet.paper", options
