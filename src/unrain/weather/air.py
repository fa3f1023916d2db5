"""Snow, veil and low light."""

import torch
from torch import Tensor

from unrain.weather.dice import Dice
from unrain.weather.filters import axes, clouds
from unrain.weather.strokes import strokes, widen


def snow(dice: Dice, scenes: Tensor, scale: float = 1.0) -> Tensor:
    """Flakes at three depths: the nearer, the larger and fewer."""
    count, size = len(scenes), scenes.shape[-1]
    wind = dice.randn(count, 1, 1, 1) * 0.7
    flake, smear, amount = dice.size(0.9, 2.6) * scale, dice.size(1, 4), dice.spread(count, 0.02, 0.25)
    white = dice.uniform(count, 0.8, 1) * dice.uniform(count, 0.97, 1.03, 3)
    for width in (flake, flake * 1.8, flake * 3.5):
        cover = amount * dice.uniform(count, 0.1, 1) * flake / width**2
        paths = strokes(dice, size, width * smear + 1, cover, wind, dice.uniform(count, 0.05, 0.5), bend=1.5)
        flakes = widen(dice, paths, width * dice.spread(count, 0.8, 1.25)) * dice.uniform(count, 0.9, 2.5)
        scenes = torch.lerp(scenes, white, flakes.clamp(0, 0.95))
    return scenes.clamp(0, 1)


def veil(dice: Dice, scenes: Tensor) -> Tensor:
    """Fog, or rain too distant to resolve: light scattered in, more of it towards the top."""
    count, size = len(scenes), scenes.shape[-1]
    height = 1 - axes(size, dice.device)[0] / size
    distance = (0.6 + 0.6 * height + 0.2 * clouds(dice, count, size, size / 2)).clamp_min(0)
    airlight = dice.uniform(count, 0.35, 0.9) * dice.uniform(count, 0.96, 1.04, 3)
    return torch.lerp(airlight, scenes, torch.exp(-distance * dice.uniform(count, 0.1, 1.2)))


def low_light(dice: Dice, pictures: Tensor) -> Tensor:
    """Darken as the INR-ISDF paper does: a power of 1/gamma for gamma 0.5, 0.6, 0.7 or 0.8, then a linear scale."""
    gamma = 0.5 + 0.1 * dice.uniform(len(pictures), 0, 4).floor()
    return pictures ** (1 / gamma) * dice.uniform(len(pictures), 0.5, 0.9)
