"""Everything that changes during a run, and its file, from which a killed run goes on exactly."""

import copy
import dataclasses
import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from unrain import nets
from unrain.errors import UsageError
from unrain.nets.video import VideoNet
from unrain.training import checkpoint
from unrain.training.config import differences
from unrain.training.inheritance import inherit, move_towards
from unrain.training.optimiser import optimisers
from unrain.training.recipe import Recipe


class State:
    """The network, its moving average, the optimisers and the counters."""

    def __init__(self, recipe: Recipe, path: Path, device: torch.device, precision: torch.dtype) -> None:
        self.path = path
        self.recipe: dict[str, Any] = json.loads(json.dumps(dataclasses.asdict(recipe)))
        tensors, saved = checkpoint.read(path) if path.exists() else ({}, {})
        if saved and (changed := differences(recipe, saved["recipe"])):
            raise UsageError(f"{path.parent} holds a run with another `{'`, `'.join(changed)}`; choose a new folder")
        self.step: int = saved.get("step", 0)
        self.seconds: float = saved.get("seconds", 0.0)
        self.best: float | None = saved.get("best")

        torch.manual_seed(recipe.seed)
        parent = checkpoint.load(recipe.start) if recipe.start and not saved else None
        self.preset: str = saved.get("preset", parent.preset if parent else recipe.net)
        self.options: dict[str, Any] = saved.get("options", (parent.options if parent else {}) | recipe.options)
        self.net = nets.create(self.preset, **self.options)
        if parent:
            inherit(self.net, parent.net)
        self.net.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average = copy.deepcopy(self.net).requires_grad_(False).eval()
        self.optimisers = optimisers(self.net, recipe, precision)
        self.weights, self._averages = list(self.net.parameters()), list(self.average.parameters())
        if saved:
            self._restore(tensors)

    @torch.no_grad()
    def update_average(self, decay: float) -> None:
        """The average forgets faster while the run is young."""
        torch._foreach_lerp_(self._averages, self.weights, max(1 - decay, 10 / (10 + self.step)))  # type: ignore[arg-type]

    def quantise(self, rainy: Tensor) -> None:
        """Go on as int8, unless it is already."""
        if not self.net.quantisable:
            raise UsageError(f"{self.preset} cannot be trained as int8")
        if not self.net.int8:
            self.net.quantise(rainy)
            self.average = copy.deepcopy(self.net).requires_grad_(False).eval()
            self._averages = list(self.average.parameters())
            self.options = self.options | {"int8": True}

    def result(self, scores: dict[str, float]) -> checkpoint.Checkpoint:
        net = copy.deepcopy(self.average)
        if self.recipe["keep"]:
            move_towards(net, checkpoint.load(self.recipe["start"]).net, self.recipe["keep"])
        if isinstance(net, VideoNet):
            net.favour_background(self.recipe["background_bias"])
        return checkpoint.Checkpoint(net, self.preset, self.options, self.recipe, scores)

    def save(self) -> None:
        tensors = {f"net/{name}": value for name, value in self.net.state_dict().items()}
        tensors |= {f"average/{name}": value for name, value in self.average.state_dict().items()}
        for name, weight in self.net.named_parameters():
            for optimiser in self.optimisers:
                tensors |= {f"{name}/{key}": value for key, value in optimiser.state.get(weight, {}).items()}
        keys = ("recipe", "preset", "options", "step", "seconds", "best")
        checkpoint.write(self.path, tensors, {key: getattr(self, key) for key in keys})

    def _restore(self, tensors: dict[str, Tensor]) -> None:
        def under(prefix: str) -> dict[str, Tensor]:
            return {key.partition("/")[2]: value for key, value in tensors.items() if key.startswith(f"{prefix}/")}

        self.net.load_state_dict(under("net"))
        self.average.load_state_dict(under("average"))
        names = {weight: name for name, weight in self.net.named_parameters()}
        for optimiser in self.optimisers:
            for weight in (weight for group in optimiser.param_groups for weight in group["params"]):
                for key, value in under(names[weight]).items():
                    # Fused optimisers need their state laid out in memory as the weight is.
                    like = torch.empty_like(weight) if value.shape == weight.shape else value.to(weight.device)
                    optimiser.state[weight][key] = like.copy_(value)
